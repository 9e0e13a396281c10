//! What a rule about a vanished key can conclude.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Ttl,
    Eviction,
    Delete,
    FailoverRestore,
    Elsewhere,
    NeverWritten,
    Present,
    Unknown,
}

impl Cause {
    /// The ways in which a key that existed can go.
    pub const LOSSES: [Self; 4] = [Self::Ttl, Self::Eviction, Self::Delete, Self::FailoverRestore];
    pub const ALL: [Self; 8] = [
        Self::Ttl,
        Self::Eviction,
        Self::Delete,
        Self::FailoverRestore,
        Self::Elsewhere,
        Self::NeverWritten,
        Self::Present,
        Self::Unknown,
    ];

    pub fn name(self) -> &'static str {
        ["ttl", "eviction", "delete", "failover_restore", "elsewhere", "never_written", "present", "unknown"]
            [self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    Unknown,
    Possible,
    Likely,
    Proven,
}

impl Confidence {
    pub const ALL: [Self; 4] = [Self::Unknown, Self::Possible, Self::Likely, Self::Proven];

    pub fn name(self) -> &'static str {
        ["unknown", "possible", "likely", "proven"][self as usize]
    }
}

/// What a rule's confidence rests on, which decides what can lower it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// A record that names the key.
    Record,
    /// A look at where the key is now.
    Look,
    #[default]
    Inference,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Warning {
    /// It stands above the verdict.
    Urgent,
    /// Something that is not known.
    Gap,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Support {
    pub cause: Cause,
    pub confidence: Confidence,
    pub basis: Basis,
    /// Orders rules of equal confidence; higher leads.
    pub rank: u8,
    pub mechanism: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
pub enum Conclusion {
    Supports(Support),
    RulesOut(Cause),
    /// Says why a cause still stands.
    LeavesOpen(Cause),
    /// Names the mechanism, and the next steps, for when a cause leads.
    Explains {
        cause: Cause,
        mechanism: Option<String>,
        rank: u8,
    },
    Warns(Warning),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    supports: Option<Cause>,
    rules_out: Option<Cause>,
    leaves_open: Option<Cause>,
    explains: Option<Cause>,
    warns: Option<Warning>,
    confidence: Option<Confidence>,
    basis: Option<Basis>,
    rank: Option<u8>,
    mechanism: Option<String>,
}

impl TryFrom<Written> for Conclusion {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let Written { confidence, basis, rank, mechanism, .. } = written;
        let is_bare = (confidence, basis, rank, &mechanism) == (None, None, None, &None);
        let (basis, rank) = (basis.unwrap_or_default(), rank.unwrap_or(50));
        match (written.supports, written.rules_out, written.leaves_open, written.explains, written.warns) {
            (Some(cause), None, None, None, None) => match confidence {
                _ if cause == Cause::Unknown => Err("`unknown` is what is left when no cause is supported"),
                None | Some(Confidence::Unknown) => Err("`supports` needs a confidence: possible, likely or proven"),
                Some(Confidence::Proven) if basis == Basis::Inference => {
                    Err("`proven` needs the basis `record` or `look`")
                }
                Some(confidence) => Ok(Self::Supports(Support { cause, confidence, basis, rank, mechanism })),
            },
            (None, None, None, Some(cause), None) if confidence.is_none() => {
                Ok(Self::Explains { cause, mechanism, rank })
            }
            (None, Some(cause), None, None, None) if is_bare => Ok(Self::RulesOut(cause)),
            (None, None, Some(cause), None, None) if is_bare => Ok(Self::LeavesOpen(cause)),
            (None, None, None, None, Some(warning)) if is_bare => Ok(Self::Warns(warning)),
            _ => Err(
                "`then` takes one of supports, rules_out, leaves_open, explains and warns, with only its own fields",
            ),
        }
    }
}

impl fmt::Display for Conclusion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Supports(support) => write!(out, "{} ({})", support.cause.name(), support.confidence.name()),
            Self::RulesOut(cause) => write!(out, "rules out {}", cause.name()),
            Self::LeavesOpen(cause) => write!(out, "leaves {} open", cause.name()),
            Self::Explains { cause, .. } => write!(out, "explains {}", cause.name()),
            Self::Warns(Warning::Urgent) => out.write_str("urgent advice"),
            Self::Warns(Warning::Gap) => out.write_str("names a gap"),
        }
    }
}
