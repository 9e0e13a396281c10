//! A saved case: its evidence, question, playbooks and reports in one archive that opens with no server.

mod archive;
pub mod redact;
mod reuse;

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use archive::{Altered, Manifest, recognises};
pub use reuse::{merge, question_again};

use crate::evidence::{Moment, Source, Span};
use crate::facts::Inquiry;
use crate::investigate::investigate;
use crate::playbook::{File, Rules};
use crate::report::exhibits::Exhibits;
use crate::report::review::{self, Depth};
use crate::report::{Report, html, json, markdown};
use crate::zone::Zone;

const QUESTION: &str = "question.json";
const EVIDENCE: &str = "evidence.json";
const VERDICT: &str = "report.json";
const EXHIBITS: &str = "exhibits.json";
const PLAYBOOKS: &str = "playbooks/";

/// All that is known, ready to be judged.
#[derive(Clone)]
pub struct Gathered {
    pub sources: Vec<Source>,
    pub inquiry: Inquiry,
    /// The window before its open ends were closed.
    pub given_window: Span,
    pub zone: Zone,
    /// Its names have been replaced by hashes.
    pub is_redacted: bool,
}

impl Gathered {
    pub fn judge(&self, rules: &Rules) -> Report {
        investigate(&self.sources, &self.inquiry, rules, self.zone)
    }
}

#[derive(Serialize, Deserialize)]
struct Asked {
    inquiry: Inquiry,
    given_window: Span,
    zone: String,
}

pub fn write(gathered: &Gathered, report: &Report, playbooks: &[File], now: Moment, out: impl Write) -> io::Result<()> {
    let Gathered { sources, inquiry, given_window, zone, is_redacted } = gathered;
    let exhibits = Exhibits::new(report, sources, inquiry, *zone);
    let zone = match zone {
        Zone::Named(zone) => zone.name().into(),
        _ => zone.civil(inquiry.question.window.to).offset().to_string(),
    };
    let mut members = vec![
        (QUESTION.into(), json::render(&Asked { inquiry: inquiry.clone(), given_window: *given_window, zone })),
        (VERDICT.into(), json::render(report)),
        ("report.md".into(), markdown::render(&review::compose(report, &exhibits, Depth::Section))),
        ("report.html".into(), html::render(&review::compose(report, &exhibits, Depth::Page))),
        (EXHIBITS.into(), serde_json::to_string(&exhibits)?),
        (EVIDENCE.into(), serde_json::to_string(sources)?),
    ];
    members.extend(playbooks.iter().enumerate().map(|(index, file)| (playbook_name(index, file), file.text.clone())));
    archive::write(&members, *is_redacted, now, out)
}

/// Numbered, because a later file overrides an earlier one and a folder is loaded in the order of its names.
fn playbook_name(index: usize, file: &File) -> String {
    let stem = Path::new(&file.name).file_stem().unwrap_or_default().to_string_lossy();
    let stem: String = stem.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '-' || c == '_').take(50).collect();
    format!("{PLAYBOOKS}{index:03}-{stem}.yaml")
}

/// A bundle whose digests have been checked.
pub struct Bundle {
    pub name: String,
    pub manifest: Manifest,
    members: archive::Members,
}

impl Bundle {
    /// `-` is standard input. If a member was changed, the error is [`Altered`].
    pub fn open(path: &Path) -> Result<Self> {
        let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        let (manifest, members) = archive::read(crate::files::text::open(path)?, &name)?;
        Ok(Self { name, manifest, members })
    }

    fn member(&self, member: &str) -> Result<&[u8]> {
        let bytes =
            self.members.get(member).with_context(|| format!("{} is damaged: it has no {member}", self.name))?;
        Ok(bytes)
    }

    fn parse<T: DeserializeOwned>(&self, member: &str) -> Result<T> {
        serde_json::from_slice(self.member(member)?).with_context(|| {
            format!(
                "cannot read {member} in {}, written by keycase {}; use that or a later one",
                self.name, self.manifest.keycase
            )
        })
    }

    pub fn report(&self) -> Result<Report> {
        self.parse(VERDICT)
    }

    /// The verdict as it was written, with any fields that this release does not know.
    pub fn report_json(&self) -> Result<String> {
        self.parse::<serde::de::IgnoredAny>(VERDICT)?;
        Ok(json::printable(String::from_utf8_lossy(self.member(VERDICT)?).into()))
    }

    pub fn exhibits(&self) -> Result<Exhibits> {
        self.parse(EXHIBITS)
    }

    pub fn gathered(&self) -> Result<Gathered> {
        let Asked { inquiry, given_window, zone } = self.parse(QUESTION)?;
        let zone = zone.parse().map_err(|_| anyhow!("{} names the unknown time zone {zone}", self.name))?;
        Ok(Gathered {
            sources: self.parse(EVIDENCE)?,
            inquiry,
            given_window,
            zone,
            is_redacted: self.manifest.redacted,
        })
    }

    /// Whether its verdict came from just these playbooks.
    pub fn was_judged_by(&self, playbooks: &[File]) -> bool {
        let saved =
            self.members.iter().filter(|(name, _)| name.starts_with(PLAYBOOKS)).map(|(_, text)| text.as_slice());
        // The saved files given again on top of the built-in ones are the same rules.
        let given = playbooks.iter().map(|file| file.text.as_bytes());
        std::collections::BTreeSet::from_iter(saved) == given.collect()
    }
}
