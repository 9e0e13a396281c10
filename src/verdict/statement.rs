//! The verdict in words: its headline, and the story that leads to it.

use super::Hearing;
use super::confidence::Grounds;
use crate::facts::{Case, Disappearance, Fact, Sheet};
use crate::phrase::Calendar;
use crate::playbook::{Basis, Cause, Conclusion, Confidence};

pub(super) fn headline(case: &Case, cause: Cause, mechanism: Option<&str>, confidence: Confidence) -> String {
    let sheet = &case.sheet;
    let Some(key) = &case.key else {
        let keys = sheet.text(Fact::Key).map_or("Keys".into(), |pattern| format!("Keys matching {pattern}"));
        return match cause {
            Cause::Unknown => format!("{keys} may have gone; the evidence does not say why"),
            Cause::Present => format!("{keys} show no unusual loss ({})", confidence.name()),
            Cause::Elsewhere => format!("{keys} are in another database ({})", confidence.name()),
            _ => format!("{keys} {} ({})", fate(cause, mechanism).replace("was ", "were "), confidence.name()),
        };
    };
    let name = if key.0.is_empty() || key.0.contains(&b' ') { format!("\"{key}\"") } else { key.to_string() };
    let is_present = sheet.flag(Fact::Present);
    if cause == Cause::Unknown {
        return match is_present {
            Some(true) => format!("{name} is there now; the evidence does not say what happened to it in the window"),
            Some(false) => format!("{name} is not there; the evidence does not say why"),
            None if sheet.holds(Fact::Gone) => {
                format!("{name} was not looked at, and the evidence does not say what became of it")
            }
            None => format!("{name} could not be looked at on the node that owns it"),
        };
    }
    let is_loss = Cause::LOSSES.contains(&cause);
    let rider = match is_present {
        Some(true) if is_loss && mechanism != Some("overwritten") => ", and is back",
        _ if is_loss && !sheet.holds(Fact::Sighted) => ", if it existed",
        None if is_loss => ", if it is gone",
        _ => "",
    };
    let unusual = case
        .earlier
        .iter()
        .find(|earlier| !matches!(earlier.kind, "expired" | "lingering"))
        .filter(|_| cause == Cause::Ttl);
    let before = unusual.map(|earlier| format!("; earlier it {}", recorded_fate(earlier.kind))).unwrap_or_default();
    format!("{name} {}{rider} ({}){before}", fate(cause, mechanism), confidence.name())
}

fn fate(cause: Cause, mechanism: Option<&str>) -> &'static str {
    match (cause, mechanism.unwrap_or_default()) {
        (Cause::Ttl, "fields_expired") => "went when its last hash field expired",
        (Cause::Ttl, "clock_jumped") => "expired when the clock jumped",
        (Cause::Ttl, _) => "expired",
        (Cause::Eviction, _) => "was evicted",
        (Cause::Delete, "flush") => "was flushed",
        (Cause::Delete, "emptied") => "was emptied by a client",
        (Cause::Delete, "renamed") => "was renamed by a client",
        (Cause::Delete, "moved" | "swapped") => "was moved to another database by a client",
        (Cause::Delete, "overwritten") => "was overwritten by a client",
        (Cause::Delete, "past_deadline") => "was given a deadline in the past",
        (Cause::Delete, _) => "was deleted by a client",
        (Cause::FailoverRestore, "restart_without_data" | "older_snapshot" | "lost_aof_tail") => {
            "was lost in a restart"
        }
        (Cause::FailoverRestore, "full_resync") => "was lost in a full resync",
        (Cause::FailoverRestore, "unreplicated_write" | "split_brain") => "was lost in a failover",
        (Cause::FailoverRestore, _) => "was lost when the dataset changed",
        (Cause::Elsewhere, "other_database") => "is in another database",
        (Cause::Elsewhere, "other_name") => "is stored under another name",
        (Cause::Elsewhere, "lagging_replica") => "is on the primary and not on this replica",
        (Cause::Elsewhere, _) => "is on another node",
        (Cause::NeverWritten, "write_refused") => "was not stored: writes were refused",
        (Cause::NeverWritten, _) => "was not written in the window",
        (Cause::Present, "resurrected") => "is back from an older copy of the data",
        (Cause::Present | Cause::Unknown, _) => "is there",
    }
}

fn recorded_fate(kind: &str) -> &'static str {
    match kind {
        "expired" | "lingering" | "fields_expired" => fate(Cause::Ttl, Some(kind)),
        "evicted" => fate(Cause::Eviction, None),
        "unattributed" => "was removed",
        "flushed" => fate(Cause::Delete, Some("flush")),
        _ => fate(Cause::Delete, Some(kind)),
    }
}

pub(super) fn disappearance(earlier: &Disappearance, calendar: Calendar) -> String {
    format!("It {} {} ({}).", recorded_fate(earlier.kind), calendar.when(earlier.when), earlier.source)
}

/// `10.0.0.5:6379 db 0, primary, Redis 7.4.7, run 3f9a12c`
pub(super) fn node(case: &Case) -> String {
    let home = &case.home;
    let db = format!("db {}", case.sheet.number(Fact::Db).unwrap_or_default());
    let parts = [
        Some(home.address.as_ref().map_or(db.clone(), |address| format!("{address} {db}"))),
        home.slot.map(|slot| format!("slot {slot}")),
        home.role.map(|role| role.to_string()),
        home.version.map(|version| version.to_string()),
        home.run_id.as_ref().map(|run| format!("run {run:.7}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub(super) fn statement(hearing: &Hearing<'_>, cause: Cause, grounds: Grounds) -> String {
    let (sheet, leader) = (&hearing.case.sheet, hearing.ranking.leader());
    let tells_a_loss = hearing.case.key.is_some() && (Cause::LOSSES.contains(&cause) || cause == Cause::Unknown);
    let mut sentences = Vec::from_iter(tells_a_loss.then(|| story(sheet, hearing.calendar)).flatten());
    let explanation = leader
        .filter(|leader| leader.support().is_some_and(|support| support.mechanism.is_none()))
        .and_then(|leader| {
            leader.explanations.iter().find(|rule| matches!(rule.then, Conclusion::Explains { mechanism: Some(_), .. }))
        });
    let rules = leader.and_then(|leader| leader.supports.first()).map(|(rule, _)| rule).into_iter().chain(explanation);
    sentences.extend(
        rules.map(|rule| hearing.because(rule)).filter(|clause| !clause.is_empty()).map(|clause| sentence(&clause)),
    );

    let standing: Vec<_> = Cause::LOSSES
        .into_iter()
        .filter(|&loss| loss != cause && !hearing.ranking.candidate(loss).is_ruled_out())
        .map(noun)
        .collect();
    let is_likely =
        leader.and_then(|leader| leader.support()).is_some_and(|support| support.confidence >= Confidence::Likely);
    let unnamed = if sheet.get(Fact::RecordKind).is_some() {
        "The record does not name the cause"
    } else {
        "No record names this key"
    };
    sentences.extend(match grounds {
        Grounds::Nothing if standing.is_empty() => {
            Some("No cause fits the window, so it went before it or was never here.".into())
        }
        Grounds::Nothing => Some(format!("Nothing sets one cause ahead; it could be {}.", either(&standing))),
        Grounds::Rule(Basis::Inference) if !Cause::LOSSES.contains(&cause) || standing.is_empty() && !is_likely => None,
        Grounds::Rule(Basis::Inference) if !is_likely => {
            Some(format!("That leads, but it could also be {}.", either(&standing)))
        }
        Grounds::Rule(Basis::Inference) if cause == Cause::Delete && sheet.get(Fact::Targeted).is_some() => {
            Some("That does not show whether the command found it, so it is not proof.".into())
        }
        Grounds::Rule(Basis::Inference) if hearing.case.key.is_some() => {
            Some(format!("{unnamed}, so that is a correlation, not proof."))
        }
        Grounds::Rule(_) => None,
        Grounds::DoubtfulRecord => Some(
            "It is not proof, since the evidence may not show this server or this key's last disappearance.".into(),
        ),
        Grounds::Exclusion if sheet.holds(Fact::SightingCertain) => Some("Every other cause is ruled out.".into()),
        Grounds::Exclusion => Some("If it was there as stated, every other cause is ruled out.".into()),
        Grounds::Contested => Some("Another cause fits as well.".into()),
        Grounds::OutsideWindow => {
            Some("Nothing places this loss inside the window, so it may not be the one that you mean.".into())
        }
        Grounds::Contradicted => None,
    });
    sentences.extend(hearing.reproduction.sentence());
    sentences.join(" ")
}

fn either(nouns: &[&str]) -> String {
    match nouns {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => nouns.concat(),
    }
}

fn noun(cause: Cause) -> &'static str {
    match cause {
        Cause::Ttl => "expiry",
        Cause::Delete => "a client's delete",
        Cause::FailoverRestore => "a change of dataset",
        _ => cause.name(),
    }
}

/// When it was last there and when it was first missed.
fn story(sheet: &Sheet, calendar: Calendar) -> Option<String> {
    let show = |fact| sheet.show(fact, calendar);
    let has_record = sheet.get(Fact::RecordKind).is_some();
    let gone = show(Fact::GoneBy).filter(|_| !has_record && !sheet.holds(Fact::TypeChanged));
    let Some(seen) = sheet.period(Fact::SightingWhen) else {
        return gone.map(|gone| format!("It was missing at {gone}, and nothing shows that it existed before."));
    };
    let life = match (show(Fact::LifeLeft), sheet.flag(Fact::HasDeadline)) {
        (Some(left), _) => format!(" with {left} to live"),
        (None, Some(false)) => " with no TTL".into(),
        _ => String::new(),
    };
    let on_word = if sheet.holds(Fact::DeadlineFromUser) && !life.is_empty() { " (by your --ttl)" } else { "" };
    let subject = if sheet.text(Fact::SightingSource) == Some("your word") { "By your word it" } else { "It" };
    let gone = gone.map(|gone| format!(" and was gone by {gone}")).unwrap_or_default();
    Some(format!("{subject} existed {}{life}{on_word}{gone}.", calendar.when(seen)))
}

/// A rule's clause as a sentence.
fn sentence(clause: &str) -> String {
    let mut characters = clause.chars();
    let is_plain_word = clause.split(' ').next().is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
    let first: String = characters
        .next()
        .map(|first| if is_plain_word { first.to_ascii_uppercase() } else { first })
        .into_iter()
        .collect();
    format!("{first}{}{}", characters.as_str(), if clause.ends_with('.') { "" } else { "." })
}
