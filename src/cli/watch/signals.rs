//! Turns signals into an orderly stop or a suspension that harms no server.

use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTOU, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::recorder::watch::Control;

pub fn forward_to(control: Arc<Control>) -> Result<()> {
    let hang_up = (!is_ignored(SIGHUP)).then_some(SIGHUP);
    let wanted = [SIGINT, SIGTERM, SIGQUIT, SIGTSTP, SIGTTOU, SIGXFSZ].into_iter().chain(hang_up);
    let mut signals = Signals::new(wanted).context("cannot handle signals")?;
    thread::spawn(move || {
        let mut interruptions = 0;
        for signal in &mut signals {
            match signal {
                // The write fails instead, as on a full disk.
                SIGXFSZ => {}
                SIGTSTP | SIGTTOU => control.while_disconnected(|| _ = emulate_default_handler(signal)),
                // `timeout` and some supervisors signal twice, so only a third Ctrl-C abandons the clean-up.
                SIGINT if interruptions == 2 => _ = emulate_default_handler(signal),
                _ => {
                    interruptions += u8::from(signal == SIGINT);
                    control.stop();
                }
            }
        }
    });
    Ok(())
}

/// As under `nohup`.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action, `sigaction` only fills in the plain struct that it is given.
    unsafe {
        let mut action = std::mem::zeroed::<libc::sigaction>();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
