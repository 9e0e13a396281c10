//! What an audit rule can conclude, and which of a user's folders hold such rules.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_yaml::Value as Yaml;

use super::Fact;
use crate::playbook::{self, Cause, Confidence, File, Playbook, files_in, files_of};

/// Fields of `then` that no rule of `why` has.
const OWN_FIELDS: [&str; 3] = ["finds", "severity", "allows"];

pub type Rules = Playbook<Fact, Conclusion>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

impl Severity {
    pub const ALL: [Self; 3] = [Self::Info, Self::Warning, Self::Critical];

    pub fn name(self) -> &'static str {
        ["info", "warning", "critical"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Area {
    Policy,
    Headroom,
    Ttl,
    Durability,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
pub enum Conclusion {
    /// A risk, and what its fix costs.
    Finds { title: String, severity: Severity, area: Area, cost: String },
    /// How sure `why` could be of a cause.
    Allows { causes: Vec<Cause>, confidence: Confidence },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    finds: Option<String>,
    severity: Option<Severity>,
    area: Option<Area>,
    cost: Option<String>,
    allows: Option<Vec<Cause>>,
    confidence: Option<Confidence>,
}

impl TryFrom<Written> for Conclusion {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        match (written.finds, written.severity, written.area, written.cost, written.allows, written.confidence) {
            (Some(title), Some(severity), Some(area), Some(cost), None, None) => {
                Ok(Self::Finds { title, severity, area, cost: cost.trim().into() })
            }
            (None, None, None, None, Some(causes), Some(confidence)) => {
                match !causes.is_empty() && causes.iter().all(|cause| Cause::LOSSES.contains(cause)) {
                    true => Ok(Self::Allows { causes, confidence }),
                    false => Err("`allows` lists some of ttl, eviction, delete and failover_restore"),
                }
            }
            _ => Err("`then` takes finds, severity, area and cost, or else allows and confidence"),
        }
    }
}

impl fmt::Display for Conclusion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finds { severity, .. } => write!(out, "finding ({})", severity.name()),
            Self::Allows { confidence, .. } => write!(out, "readiness ({})", confidence.name()),
        }
    }
}

impl Rules {
    /// The built-in audit rules, extended or overridden by those in `folders`.
    pub fn for_audit(folders: &[PathBuf]) -> Result<Self> {
        for folder in folders {
            // A file that loads as neither kind goes on to be told its fault.
            ensure!(
                Kind::Audit.is_in(folder) || playbook::Rules::with(std::slice::from_ref(folder)).is_err(),
                "{} holds rules for `why` and none for `audit`; put those in {}",
                folder.display(),
                folder.join("audit").display()
            );
        }
        Self::load(files_of(Kind::Audit.folder(), folders)?)
    }
}

/// The two kinds of playbook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Verdict,
    Audit,
}

impl Kind {
    /// Its subfolder of `playbooks/`.
    pub fn folder(self) -> &'static str {
        ["rules", "audit"][self as usize]
    }

    /// Whether a user's folder has rules of this kind: in the kind's subfolder, or as its own files.
    pub fn is_in(self, folder: &Path) -> bool {
        folder.join(self.folder()).is_dir() || files_in(folder).is_ok_and(|files| Self::of(files) == self)
    }

    fn of(files: Vec<File>) -> Self {
        let documents: Vec<Yaml> = files.iter().filter_map(|file| file.parse().ok()).collect();
        let rules: Vec<_> = documents.iter().filter_map(|document| document["rules"].as_sequence()).flatten().collect();
        let is_audit = if rules.is_empty() {
            // Files that only disable rules or redefine conditions belong to the kind that they load with.
            let after = |kind: Self| [files_of(kind.folder(), &[]).unwrap_or_default(), files.clone()].concat();
            Rules::load(after(Self::Audit)).is_ok() && playbook::Rules::load(after(Self::Verdict)).is_err()
        } else {
            rules.iter().any(|rule| OWN_FIELDS.iter().any(|field| rule["then"].get(field).is_some()))
        };
        if is_audit { Self::Audit } else { Self::Verdict }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_rule_passes_its_examples() {
        let rules = Rules::for_audit(&[]).unwrap();
        let failures: Vec<_> =
            rules.rules.iter().map(|rule| (&rule.id, rule.failures())).filter(|(_, all)| !all.is_empty()).collect();
        assert!(failures.is_empty(), "{failures:#?}");
    }

    #[test]
    fn the_manual_lists_every_finding_with_its_severity() {
        for rule in Rules::for_audit(&[]).unwrap().rules {
            if let Conclusion::Finds { severity, .. } = rule.then {
                let row = format!("| `{}` | {} |", rule.id, severity.name());
                assert!(include_str!("../../docs/audit.md").contains(&row), "{row}");
            }
        }
    }
}
