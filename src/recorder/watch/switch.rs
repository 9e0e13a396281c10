//! The one change that keycase makes to a server: adding notification flags, and taking them away again.
//!
//! Each change is noted in the recording's folder before it is made, so that the next run can undo it after a kill.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Options;
use super::channels::Family;
use crate::evidence::Reading;
use crate::live::link::{LinkError, Reply};
use crate::live::request::Verb;
use crate::live::session::Session;
use crate::recorder::flags::{self, Flags, SETTING};
use crate::recorder::store::{folder, sample};

const FILE: &str = "keycase-flags.json";

#[derive(Clone, Serialize, Deserialize)]
struct Alteration {
    address: String,
    original: String,
    /// As the server spells it.
    applied: String,
}

/// The alterations still in force, by run id: after a restart the flags are the server's own again.
pub struct Switch {
    path: PathBuf,
    alterations: Mutex<BTreeMap<String, Alteration>>,
}

/// The flags to add for what was asked, or nothing.
pub fn missing(options: &Options, reading: &Reading, flags: &Flags) -> String {
    let has_field_ttls = sample::expired_fields(reading).is_some();
    let classes = match (options.removals_only, has_field_ttls) {
        (false, _) if flags.lacking("g$lshzxet").is_empty() => String::new(),
        (false, _) => "A".into(),
        (true, true) => flags.lacking("gxeh"),
        (true, false) => flags.lacking("gxe"),
    };
    // From 7.0, CONFIG GET leaves out `n`, `o` and `c` when it shows `A`, so such a value could not be put back.
    let is_opaque = flags.0.contains('A') && reading.version().is_none_or(|version| version.has_redis(7, 0));
    let filters = options.pattern.is_some() || options.removals_only;
    let family = if filters && !is_opaque { Family::preferred(options) } else { Family::best(options, flags) };
    flags.lacking(&family.flag().to_string()) + &classes
}

/// What the user should know of the flags that the recorder has to work with.
pub fn advice(options: &Options, reading: &Reading) -> Option<String> {
    let Some(flags) = Flags::of(reading) else {
        let needed = missing(options, reading, &Flags::default());
        return Some(format!(
            "{SETTING} cannot be read, so whatever the server publishes is recorded. Make sure that it has {needed}."
        ));
    };
    let family = Family::best(options, &flags);
    let mut sees = flags.sees(family.flag());
    sees.writes |= options.removals_only;
    let Some(unseen) = flags::unseen(sees) else {
        return (options.pattern.is_some() && family == Family::Keyevent)
            .then(|| format!("{SETTING} lacks K, so the server sends every event and --match is applied here."));
    };
    let add = missing(options, reading, &flags);
    let hint = if options.enable_notifications { "" } else { ", or use --enable-notifications" };
    Some(format!("{SETTING} is \"{}\", so no {unseen} are recorded. Add the flags {add}{hint}.", flags.0))
}

impl Switch {
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let alterations = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeMap::new()),
            json => json.and_then(|json| Ok(serde_json::from_slice(&json)?)),
        };
        let unreadable =
            || format!("cannot read {}; check {SETTING} on the servers, and delete the file", path.display());
        Ok(Self { alterations: Mutex::new(alterations.with_context(unreadable)?), path })
    }

    fn alterations(&self) -> MutexGuard<'_, BTreeMap<String, Alteration>> {
        self.alterations.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, run: &str, alteration: Option<Alteration>) -> io::Result<()> {
        let mut alterations = self.alterations();
        match alteration {
            Some(alteration) => alterations.insert(run.to_owned(), alteration),
            None => alterations.remove(run),
        };
        if alterations.is_empty() {
            return std::fs::remove_file(&self.path);
        }
        folder::replace(&self.path, &serde_json::to_vec_pretty(&*alterations)?)
    }

    pub fn has_altered(&self, address: &str, reading: &Reading) -> bool {
        self.alterations().contains_key(reading.run_id().unwrap_or(address))
    }

    /// Drops the note of a run that has ended.
    pub fn forget(&self, address: &str, ended: &Reading) {
        let _ = self.note(ended.run_id().unwrap_or(address), None);
    }

    /// Adds the missing flags. Gives a sentence if there is anything to tell.
    pub fn apply(&self, session: &mut Session, address: &str, options: &Options) -> Result<Option<String>, LinkError> {
        let Some(current) = current(session)? else { return Ok(None) };
        let mut add = missing(options, &session.opening, &current);
        if add.is_empty() {
            return Ok(None);
        }
        if add.contains('A') && session.opening.version().is_some_and(|version| version.has_redis(8, 2)) {
            add += &current.lacking("c");
        }
        let run = session.opening.run_id().unwrap_or(address).to_owned();
        let earlier = self.alterations().get(&run).cloned();
        let original =
            earlier.clone().filter(|earlier| earlier.applied == current.0).map_or(current.0.clone(), |e| e.original);
        let mut alteration = Alteration { address: address.to_owned(), original, applied: current.0.clone() + &add };
        let noted = self.note(&run, Some(alteration.clone()));
        let replies =
            session.exchange(&[Verb::SetNotifications.with(&alteration.applied), Verb::ConfigGet.with(SETTING)])?;
        if let Some(error) = replies[0].error() {
            let _ = self.note(&run, earlier);
            return Ok(Some(format!("it refuses to change {SETTING} ({}).", error.trim_end())));
        }
        alteration.applied = flags_in(&replies[1]).map_or(alteration.applied, |flags| flags.0);
        let told = format!(
            "{SETTING} is now \"{}\", and goes back to \"{}\" on exit",
            alteration.applied, alteration.original
        );
        Ok(Some(match noted.and(self.note(&run, Some(alteration))) {
            Ok(()) => format!("{told}."),
            Err(error) => format!("{told}, but not after a kill: {} cannot be written ({error}).", self.path.display()),
        }))
    }

    /// Puts the original flags back, if this or a killed recorder changed them and nobody has since.
    pub fn restore(&self, session: &mut Session, address: &str) -> Result<Option<String>, LinkError> {
        let run = session.opening.run_id().unwrap_or(address).to_owned();
        let Some(Alteration { original, applied, .. }) = self.alterations().get(&run).cloned() else { return Ok(None) };
        let failed = |why: &str| Ok(Some(format!("{SETTING} could not be put back to \"{original}\" ({why}).")));
        let told = match current(session)? {
            None => return failed("it cannot be read"),
            Some(Flags(current)) if current == original => None,
            Some(Flags(current)) if current != applied => {
                Some(format!("someone else has set {SETTING} to \"{current}\", so it stays."))
            }
            Some(_) => match session.ask(Verb::SetNotifications.with(&original))?.error() {
                Some(error) => return failed(error.trim_end()),
                None => Some(format!("{SETTING} is back to \"{original}\".")),
            },
        };
        let _ = self.note(&run, None);
        Ok(told)
    }
}

fn current(session: &mut Session) -> Result<Option<Flags>, LinkError> {
    Ok(flags_in(&session.ask(Verb::ConfigGet.with(SETTING))?))
}

fn flags_in(reply: &Reply) -> Option<Flags> {
    Some(Flags(reply.pairs().next()?.1.text()?.into()))
}
