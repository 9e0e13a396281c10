//! Signs that someone other than the owner has been using the server.

use std::net::IpAddr;

use super::stretch::Stretch;
use super::{Fact, Sheet};
use crate::evidence::{Happening, Key, Moment, PLANTED_KEYS, Reading};

/// Folders into which attacks make a server save, to have the system run the file.
const ABUSED_FOLDERS: [&str; 5] = ["/var/spool/cron", "/etc/cron", "/.ssh", "/var/www", "/etc/profile.d"];

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let node = &stretch.scene.nodes[stretch.asked];
    let setting = |name| node.latest(Moment::LATEST, |reading| reading.setting(name));
    let is_open = node.pieces.first().is_some_and(|piece| piece.trace.open);
    let is_local = |bind: &str| {
        !bind.is_empty()
            && bind
                .split(' ')
                .all(|host| host.trim_start_matches('-').parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback()))
    };
    let unprotected =
        is_open && setting("protected-mode") == Some("no") && setting("bind").is_some_and(|bind| !is_local(bind));
    sheet.set(Fact::Unprotected, unprotected);

    let mut signs = Vec::new();
    signs.extend(
        setting("dir")
            .filter(|dir| *dir == "/etc" || ABUSED_FOLDERS.iter().any(|abused| dir.contains(abused)))
            .map(|dir| format!("dir is {dir}")),
    );
    let is_payload = |name: &&str| {
        matches!(*name, "root" | "crontab" | "authorized_keys") || name.ends_with(".so") || name.ends_with(".php")
    };
    signs.extend(setting("dbfilename").filter(is_payload).map(|name| format!("dbfilename is {name}")));
    let is_there = |name: &&str| {
        stretch.scene.observations(&Key::from(*name)).iter().any(|seen| seen.is_live_look() && seen.shows_it_exists())
    };
    let planted: Vec<_> = PLANTED_KEYS.iter().copied().filter(is_there).collect();
    // One key called `backup1` can be anybody's.
    if planted.len() > 1 || planted == ["crackit"] {
        signs.push(format!("it holds the keys {}", planted.join(", ")));
    }
    let loaded = node.latest(Moment::LATEST, |reading| reading.calls_of("module|load")).is_some_and(|calls| calls > 0)
        || node
            .events
            .iter()
            .any(|(_, event)| matches!(&event.what, Happening::Command { name } if name == "module load"));
    let primary = node
        .latest(Moment::LATEST, |reading| reading.role().map(|_| reading))
        .and_then(|reading| Reading::text(reading, "master_host"));
    let foreign =
        primary.filter(|host| matches!(host.parse(), Ok(IpAddr::V4(ip)) if !ip.is_private() && !ip.is_loopback()));
    // Both have innocent reasons, unless anyone can send commands.
    if unprotected || !signs.is_empty() {
        signs.extend(loaded.then(|| "a module was loaded at run time".to_owned()));
        signs.extend(foreign.map(|host| format!("it replicates {host}, a public address")));
    }
    sheet.set(Fact::Intrusion, Some(signs.join("; ")).filter(|signs| !signs.is_empty()));
}
