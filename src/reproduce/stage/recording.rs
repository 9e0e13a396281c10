//! One key's keyspace events on one primary, read as a recording's are.

use super::Heard;
use crate::evidence::{Change, Coverage, Event, Happening, Key, Moment, OriginKind, Sees, Source, Span, Trace, Ttl};
use crate::recorder::meaning::{self, Around, Before};

pub struct Recording {
    pub node: usize,
    pub key: Key,
    pub run_id: String,
    pub began: Moment,
    pub was_held: bool,
    pub heard: Vec<Heard>,
}

impl Recording {
    pub fn source(mut self, ended: Moment) -> Source {
        self.heard.retain(|heard| !meaning::is_aside(&heard.event));
        let mut trace = Trace::default();
        let mut before = if self.was_held { Before::Held(Ttl::Unknown) } else { Before::Absent };
        for (index, heard) in self.heard.iter().enumerate().filter(|(_, heard)| heard.db == 0) {
            let beside = |index| self.heard.get(index).filter(|other: &&Heard| other.when == heard.when);
            let around = Around {
                previous: index.checked_sub(1).and_then(beside).map(|other| other.event.as_str()),
                next: beside(index + 1).map(|other| other.event.as_str()),
                before,
                on_primary: true,
                only_clients_delete: true,
                ..Around::default()
            };
            for change in meaning::changes_of(&heard.event, &around) {
                before = if matches!(change, Change::Removed(_)) { Before::Absent } else { Before::Held(Ttl::Unknown) };
                let happening = Happening::Key { key: self.key.clone(), db: Some(0), change };
                trace.events.push(Event::new(heard.when, happening));
            }
        }
        trace.identity.run_ids.insert(self.run_id);
        let sees = Sees { flushes: false, ..Sees::ALL };
        trace.coverage.push(Coverage { span: Span::new(self.began, ended), sees, blind_to: Vec::new() });
        Source { traces: vec![trace], ..Source::new(OriginKind::Recording, "the recording", &[self.key]) }
    }
}
