//! Reads RDB files, of Redis and of Valkey, without ever holding a value.

mod encoding;
mod packed;
mod scan;
mod value;

pub(super) use scan::{Dump, scan};
pub(super) use value::type_name;

use super::wanted::Wanted;
use crate::evidence::{Census, Event, Finding, Happening, Look, OriginKind, Question, Reading, Source, Span, Trace};

pub(super) fn recognises(head: &[u8]) -> bool {
    scan::format(head).is_some()
}

impl Dump {
    /// When the data stood as it does in the file.
    pub(super) fn saved(&self) -> Span {
        self.saved_seconds.map_or(Span::UNBOUNDED, Span::second)
    }

    /// What the file says of the data at `when`. `place` words a position in it.
    pub(super) fn trace(
        &self,
        wanted: &Wanted<'_>,
        question: &Question,
        when: Span,
        place: impl Fn(u64) -> String,
    ) -> Trace {
        let mut trace = Trace { version: self.version, offset: self.offset, ..Trace::default() };
        trace.identity.replication_ids.extend(self.replication_id.clone());
        let look = |db, number, finding, place| Look { key: wanted.key(number), db, when, finding, place };
        for (&(db, number), found) in &self.found {
            trace.looks.push(look(db, number, Finding::Present(found.held.clone()), Some(place(found.byte))));
        }
        for number in (0..wanted.count()).filter(|&number| !self.found.contains_key(&(question.db, number))) {
            let finding = self.fault.as_ref().map_or(Finding::Absent, |fault| Finding::Unknown(fault.to_string()));
            trace.looks.push(look(question.db, number, finding, None));
        }
        if self.fault.is_some() {
            return trace;
        }
        if self.saved_seconds.is_some() {
            trace.readings.push(Reading { keyspace: Some(self.sizes.clone()), ..Reading::at(when.from) });
        }
        if question.keys.is_empty() {
            let (pattern, matched) = match &question.pattern {
                Some(pattern) => (pattern.clone(), self.matched),
                None => ("*".into(), self.sizes.get(&question.db).map_or(0, |size| size.keys)),
            };
            trace.census = Some(Census { pattern, db: question.db, when, matched, scanned: 1.0 });
        }
        trace
    }

    pub(super) fn gap(&self, name: &str) -> Option<String> {
        match &self.fault {
            Some(fault) => Some(format!("{name}: {fault}.")),
            None if !self.has_checksum => Some(format!("{name} has no checksum, so damage could go unseen.")),
            None => None,
        }
    }

    /// The evidence of an RDB file that stands alone.
    pub(super) fn source(&self, name: &str, wanted: &Wanted<'_>, question: &Question) -> Source {
        let mut trace = self.trace(wanted, question, self.saved(), |byte| format!("byte {byte}"));
        trace.events.extend(self.saved_seconds.map(|_| Event::new(self.saved(), Happening::Saved)));
        let source = Source::new(OriginKind::Rdb, name, &question.keys);
        Source { traces: vec![trace], gaps: self.gap(name).into_iter().collect(), ..source }
    }
}
