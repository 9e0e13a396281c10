//! Puts each piece of evidence into words that claim no more than it shows.

use super::{Line, is_persistence};
use crate::evidence::{
    Change, Copy, Event, Finding, Happening, Held, Loaded, Look, Moment, OriginKind, Removal, Span, Ttl,
};
use crate::facts::describe_actor;
use crate::phrase::{self, Calendar};

#[derive(Clone, Copy)]
pub(super) struct Wording(pub Calendar);

impl Wording {
    pub fn look(self, look: &Look, source: OriginKind) -> Line {
        let in_file = is_persistence(source);
        let within = if source == OriginKind::Aof { "in the AOF's base" } else { "in the file" };
        let line = match &look.finding {
            Finding::Present(held) if in_file => self.held("in_snapshot", within, held, look.when),
            Finding::Present(held) => self.held("present", "present", held, look.when),
            Finding::Absent if in_file => Line::new("not_in_snapshot", format!("not {within}")),
            Finding::Absent => Line::new("absent", "absent"),
            Finding::Stale => Line::new("stale", "expired, and still in memory"),
            Finding::Redirected(address) => Line::new("redirected", format!("clients are redirected to {address}")),
            Finding::Unknown(reason) => Line::new("cannot_tell", reason),
        };
        Line { key: Some(look.key.clone()), db: Some(look.db), place: look.place.clone(), ..line.at(look.when) }
    }

    pub fn copy(self, copy: &Copy, when: Span) -> Line {
        let found = if copy.name == copy.of { "present".into() } else { format!("a similar name, {}", copy.name) };
        Line {
            key: Some(copy.of.clone()),
            db: Some(copy.db),
            ..self.held("lookalike", &found, &copy.held, when).at(when)
        }
    }

    fn held(self, kind: &'static str, found: &str, held: &Held, when: Span) -> Line {
        let details = [
            held.type_name.clone(),
            self.ttl(held.ttl, when),
            held.fields_deadline.map(|deadline| format!("its last field expires {}", self.deadline(deadline, when))),
            held.idle_ms.filter(|&ms| ms > 0).map(|ms| format!("idle for {}", phrase::duration(ms))),
            held.frequency.map(|frequency| format!("frequency {frequency}")),
            held.bytes.map(phrase::bytes),
        ];
        Line {
            type_name: held.type_name.clone(),
            fields_deadline_ms: held.fields_deadline.map(|deadline| deadline.0),
            idle_ms: held.idle_ms,
            frequency: held.frequency,
            ..Line::new(kind, detailed(found, details)).with_ttl(Some(held.ttl))
        }
    }

    fn ttl(self, ttl: Ttl, when: Span) -> Option<String> {
        match ttl {
            Ttl::Unknown => None,
            Ttl::None => Some("no TTL".into()),
            Ttl::Some => Some("with a TTL".into()),
            Ttl::Until(deadline) => Some(format!("deadline {}", self.deadline(deadline, when))),
        }
    }

    /// With how far off it was, where the event is dated closely enough to say.
    fn deadline(self, deadline: Moment, when: Span) -> String {
        let time = if deadline < Moment::LATEST { self.0.time(deadline) } else { "after the year 9999".into() };
        match () {
            () if deadline < when.from => format!("{time} (already past)"),
            () if deadline.ms_since(when.to) > when.ms().saturating_mul(10) => {
                format!("{time} (in {})", phrase::duration(deadline.ms_since(when.to)))
            }
            () => time,
        }
    }

    pub fn event(self, event: &Event) -> Line {
        let mut line = self.happening(&event.what, event.when).at(event.when);
        if let Some(actor) = &event.by {
            line.text = format!("{}; by {}", line.text, describe_actor(actor));
        }
        Line { place: event.place.clone(), by: event.by.clone(), ..line }
    }

    fn happening(self, what: &Happening, when: Span) -> Line {
        let (kind, text): (_, String) = match what {
            Happening::Key { key, db, change } => {
                return Line { key: Some(key.clone()), db: *db, ..self.change(change, when) };
            }
            Happening::Removals { db, how, count } => {
                let (how, text) = removal(how);
                let text = format!("{} {text}", phrase::counted(*count, "key"));
                return Line { db: *db, how: Some(how), count: Some(*count), ..Line::new("removals", text) };
            }
            Happening::Flush { all: true, .. } => ("flush", "FLUSHALL".into()),
            Happening::Flush { db: Some(db), .. } => return Line { db: Some(*db), ..Line::new("flush", "FLUSHDB") },
            Happening::Flush { .. } => ("flush", "a flush, of a database that is not named".into()),
            Happening::Swap { dbs: Some((one, other)) } => ("swap", format!("SWAPDB {one} {other}")),
            Happening::Swap { dbs: None } => ("swap", "SWAPDB".into()),
            Happening::Started { loaded } => ("started", self.started(loaded)),
            Happening::Stopped { saved: true } => ("stopped", "the server saved and stopped".into()),
            Happening::Stopped { saved: false } => ("stopped", "the server stopped without saving an RDB".into()),
            Happening::Crashed { out_of_memory: true } => ("crashed", "the server died for lack of memory".into()),
            Happening::Crashed { out_of_memory: false } => ("crashed", "the server crashed".into()),
            Happening::Saved => ("saved", "an RDB file was saved".into()),
            Happening::AofTruncated => ("aof_truncated", "the incomplete end of the AOF was dropped".into()),
            Happening::Promoted { offset } => {
                ("promoted", detailed("became a primary", [offset.map(|offset| format!("at offset {offset}"))]))
            }
            Happening::Demoted { primary: Some(primary) } => ("demoted", format!("became a replica of {primary}")),
            Happening::Demoted { primary: None } => ("demoted", "became a replica".into()),
            Happening::FullResync => ("full_resync", "its data was replaced, by a full resync or a reload".into()),
            Happening::Diverged { bytes } => {
                ("diverged", format!("a returning primary lost {} that only it had", phrase::bytes(*bytes)))
            }
            Happening::Switched { name, from, to } => {
                ("switched", format!("Sentinel moved {name} from {from} to {to}"))
            }
            Happening::Command { name } => ("command", format!("a client sent {}", name.to_uppercase())),
            Happening::Latency { class, ms } => ("latency", format!("{class} took {} ms", phrase::count(*ms))),
            Happening::Remark { text } => ("remark", text.clone()),
        };
        Line::new(kind, text)
    }

    pub fn started(self, loaded: &Loaded) -> String {
        match loaded {
            Loaded::Unknown => "the server started".into(),
            Loaded::Nothing => "the server started with no data".into(),
            Loaded::Aof => "the server started from its AOF".into(),
            Loaded::Rdb { saved, keys } => {
                let saved = saved.map(|saved| format!("saved {}", self.0.when(saved)));
                detailed("the server started from an RDB", [saved, keys.map(|keys| phrase::counted(keys, "key"))])
            }
        }
    }

    fn change(self, change: &Change, when: Span) -> Line {
        match change {
            Change::Written { command, type_name, ttl } => {
                let details = [type_name.clone(), ttl.and_then(|ttl| self.ttl(ttl, when))];
                let line = Line::new("written", detailed(&format!("written by {}", command.to_uppercase()), details));
                Line { type_name: type_name.clone(), ..line.with_ttl(*ttl) }
            }
            Change::TtlSet(ttl) => {
                Line::new("ttl_set", detailed("TTL changed", [self.ttl(*ttl, when)])).with_ttl(Some(*ttl))
            }
            Change::TtlLeft { ms } => Line::new("ttl_left", format!("had {} to live", phrase::duration(*ms))),
            Change::FieldTtlSet(deadline) => {
                let deadline = deadline.and_then(|deadline| self.ttl(Ttl::Until(deadline), when));
                Line::new("field_ttl_set", detailed("fields got a TTL", [deadline]))
            }
            Change::Shrunk { command } => {
                Line::new("shrunk", format!("changed by {}, which may have left it empty", command.to_uppercase()))
            }
            Change::Removed(how) => {
                let (how, text) = removal(how);
                Line { how: Some(how), ..Line::new("removed", text) }
            }
            Change::Targeted { command } => {
                Line::new("targeted", format!("a client sent {}; it may not have existed", command.to_uppercase()))
            }
        }
    }
}

/// A name for programs, and words for people.
fn removal(how: &Removal) -> (&'static str, String) {
    match how {
        Removal::Expired => ("expired", "expired".into()),
        Removal::FieldsExpired => ("fields_expired", "removed as the last field expired".into()),
        Removal::FieldsExpiredOrCommand => {
            ("fields_expired_or_command", "removed as a field expired: it was the last, or a client deleted it".into())
        }
        Removal::Evicted => ("evicted", "evicted".into()),
        Removal::Command(Some(command)) => ("command", format!("deleted by a client's {}", command.to_uppercase())),
        Removal::Command(None) => ("command", "deleted by a client".into()),
        Removal::Emptied(command) => ("emptied", format!("removed as {} took the last member", command.to_uppercase())),
        Removal::Renamed(Some(name)) => ("renamed", format!("renamed to {name}")),
        Removal::Renamed(None) => ("renamed", "renamed".into()),
        Removal::Moved(Some(db)) => ("moved", format!("moved to db {db}")),
        Removal::Moved(None) => ("moved", "moved to another database".into()),
        Removal::Overwritten(command) => ("overwritten", format!("replaced by {}", command.to_uppercase())),
        Removal::PastDeadline => ("past_deadline", "removed by a deadline in the past".into()),
        Removal::Flushed => ("flushed", "removed by a flush".into()),
        Removal::Swapped => ("swapped", "swapped into another database".into()),
        Removal::Migrated => ("migrated", "migrated to another node".into()),
        Removal::Unattributed { unlink, .. } => {
            let record = unlink.map_or("", |unlink| if unlink { " (UNLINK)" } else { " (DEL)" });
            ("unattributed", format!("removed{record} by expiry, eviction or a client"))
        }
    }
}

/// `present: string, no TTL`
pub(super) fn detailed<const N: usize>(lead: &str, details: [Option<String>; N]) -> String {
    let details: Vec<_> = details.into_iter().flatten().collect();
    if details.is_empty() { lead.into() } else { format!("{lead}: {}", details.join(", ")) }
}
