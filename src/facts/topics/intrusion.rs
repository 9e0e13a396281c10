//! Signs that someone other than the owner has been using the server.

use std::net::IpAddr;

use crate::evidence::{Happening, Key, PLANTED_KEYS};
use crate::facts::node::Node;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Scene, Sheet};

/// Folders into which attacks make a server save, to have the system run the file.
const ABUSED_FOLDERS: [&str; 5] = ["/var/spool/cron", "/etc/cron", "/.ssh", "/var/www", "/etc/profile.d"];

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let node = stretch.asked;
    let is_unprotected = is_unprotected(node);
    let mut signs: Vec<_> =
        [abused_dir(node), payload_name(node), planted_keys(stretch.scene)].into_iter().flatten().collect();
    // Both have innocent reasons, unless anyone can send commands.
    if is_unprotected || !signs.is_empty() {
        signs.extend(loaded_module(node).into_iter().chain(public_primary(node)));
    }
    sheet.set(Fact::Unprotected, is_unprotected);
    sheet.set(Fact::Intrusion, (!signs.is_empty()).then(|| signs.join("; ")));
}

fn is_unprotected(node: &Node<'_>) -> bool {
    let is_loopback = |host: &str| host.trim_start_matches('-').parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    node.pieces.first().is_some_and(|piece| piece.trace.open)
        && node.setting("protected-mode") == Some("no")
        && node.setting("bind").is_some_and(|hosts| !hosts.split(' ').all(is_loopback))
}

fn abused_dir(node: &Node<'_>) -> Option<String> {
    let dir = node.setting("dir")?;
    (dir == "/etc" || ABUSED_FOLDERS.iter().any(|abused| dir.contains(abused))).then(|| format!("dir is {dir}"))
}

fn payload_name(node: &Node<'_>) -> Option<String> {
    let name = node.setting("dbfilename")?;
    let is_payload =
        matches!(name, "root" | "crontab" | "authorized_keys") || name.ends_with(".so") || name.ends_with(".php");
    is_payload.then(|| format!("dbfilename is {name}"))
}

fn planted_keys(scene: &Scene<'_>) -> Option<String> {
    let is_there = |name: &&str| {
        scene.observations(&Key::from(*name)).iter().any(|seen| seen.is_live_look() && seen.shows_it_exists())
    };
    let planted: Vec<_> = PLANTED_KEYS.iter().copied().filter(is_there).collect();
    // One key called `backup1` can be anybody's.
    (planted.len() > 1 || planted == ["crackit"]).then(|| format!("it holds the keys {}", planted.join(", ")))
}

fn loaded_module(node: &Node<'_>) -> Option<String> {
    let was_counted = node.last(|reading| reading.calls_of("module|load")) > Some(0);
    let was_logged =
        node.happenings().any(|event| matches!(&event.what, Happening::Command { name } if name == "module load"));
    (was_counted || was_logged).then(|| "a module was loaded at run time".into())
}

fn public_primary(node: &Node<'_>) -> Option<String> {
    let host = node.last_with_role()?.text("master_host")?;
    let is_public = matches!(host.parse(), Ok(IpAddr::V4(ip)) if !ip.is_private() && !ip.is_loopback());
    is_public.then(|| format!("it replicates {host}, a public address"))
}
