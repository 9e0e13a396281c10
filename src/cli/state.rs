//! Where the state folder is, and whether to use it.

use std::path::PathBuf;

use anyhow::Result;

use crate::evidence::{Question, Source};
use crate::live::collect::{Plan, Visit};
use crate::live::link::Dialer;
use crate::live::target::Target;
use crate::state::StateFolder;

#[derive(clap::Args, Clone, Default)]
#[group(id = "state")]
pub struct Args {
    /// Neither use nor keep what runs saw, under $XDG_STATE_HOME/keycase
    #[arg(long)]
    no_state: bool,
}

impl Args {
    fn folder(&self) -> Option<StateFolder> {
        let configured = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let base = configured.or(std::env::home_dir().map(|home| home.join(".local/state")));
        base.filter(|_| !self.no_state).map(|base| StateFolder(base.join("keycase")))
    }

    /// Visits the servers, keeping a proof of expiry at once: the user may not wait for a node that hangs.
    pub fn visit<'a>(&self, dialer: &'a dyn Dialer, target: &'a Target, plan: Plan<'a>) -> Result<Visit<'a>> {
        let (folder, origin) = (self.folder(), target.address.to_string());
        // A failure is reported once, by `keep`.
        Visit::make_telling(dialer, target, plan, |trace| {
            _ = folder.as_ref().map(|folder| folder.keep_if_proof(trace, &origin))
        })
    }

    pub fn recall(&self, live: &Source, question: &Question) -> Vec<Source> {
        self.folder().map(|folder| folder.recall(live, question)).unwrap_or_default()
    }

    pub fn keep(&self, live: &Source) {
        if let Some(folder) = self.folder()
            && let Err(error) = folder.keep(live)
        {
            super::say(&format!(
                "warning: cannot keep this run's evidence in {} ({error}); set XDG_STATE_HOME or use --no-state",
                folder.0.display()
            ));
        }
    }
}
