//! What was known of a key before it went.

use super::Life;
use crate::evidence::{Change, Removal, Ttl};
use crate::facts::observation::Observation;

impl<'e> Life<'e> {
    /// The TTL that it was last known to have.
    pub fn ttl(&self) -> Ttl {
        // The live look at a key that never went is of today, and the sighting is what is in question.
        let is_relevant =
            |seen: &&Observation<'e>| self.missed.is_some() || !seen.is_live_look() || self.sighting.is_none();
        let history = || self.history().filter(is_relevant);
        // The order within one trace is certain, and between traces it is not.
        let anchor = self.record.or(self.sighting);
        match anchor.map(|anchor| ttl_after(history().filter(|seen| seen.piece.is(&anchor.piece)))) {
            Some(own @ (Ttl::None | Ttl::Until(_))) => own,
            _ => ttl_after(history()),
        }
    }

    /// The latest thing that was known of it in this life, and not in an earlier one under the same name.
    pub fn last_known<T>(&self, read: impl Fn(&Observation<'e>) -> Option<T>) -> Option<T> {
        let ends_an_earlier_life = |seen: &Observation<'e>| {
            seen.is_removal() && self.sighting.is_some_and(|sighting| !sighting.precedes(seen))
        };
        self.history().rev().take_while(|seen| !ends_an_earlier_life(seen)).find_map(read)
    }

    /// Whether anything in this life shows it.
    pub fn ever(&self, shows: impl Fn(&Observation<'e>) -> bool) -> bool {
        self.last_known(|seen| shows(seen).then_some(())).is_some()
    }

    /// What was observed before it was missed.
    fn history(&self) -> impl DoubleEndedIterator<Item = &Observation<'e>> {
        self.observations.iter().filter(|seen| self.missed.is_none_or(|end| self.is_of_the_life_before(seen, &end)))
    }

    fn is_of_the_life_before(&self, seen: &Observation<'e>, end: &Observation<'e>) -> bool {
        // A replica can be looked at first and already show the value that replaced the key.
        let shows_its_replacement = end.type_name().is_some()
            && seen.type_name() == end.type_name()
            && self.sighting.is_some_and(|sighting| sighting.precedes(seen));
        (seen.precedes(end) || self.is_taken_as_before(seen, end)) && !shows_its_replacement
    }

    /// A sighting that nothing puts in order with a key's end came before it, unless it can be of the refill.
    pub(super) fn is_taken_as_before(&self, seen: &Observation<'e>, end: &Observation<'e>) -> bool {
        seen.shows_it_exists() && !end.precedes(seen) && !seen.piece.is(&end.piece) && !self.is_back()
    }
}

fn ttl_after<'a, 'e: 'a>(observations: impl Iterator<Item = &'a Observation<'e>>) -> Ttl {
    let (mut ttl, mut was_missing, mut last_change) = (Ttl::Unknown, false, None::<&Observation<'e>>);
    for seen in observations {
        // An event that waited out a stall is dated widely, and can be later than a look that it is listed before.
        let may_be_outdated = ttl == Ttl::Some && last_change.is_some_and(|change| !change.precedes(seen));
        if matches!(seen.change(), Some(Change::TtlSet(_))) && seen.when.from.bounded().is_some() {
            last_change = Some(seen);
        }
        ttl = match (seen.held(), seen.change()) {
            (Some(_), _) if may_be_outdated => ttl,
            (Some(held), _) if held.ttl != Ttl::Unknown => held.ttl,
            (_, Some(Change::TtlSet(ttl) | Change::Written { ttl: Some(ttl), .. })) => *ttl,
            (_, Some(Change::Written { .. })) if was_missing => Ttl::None,
            (_, Some(Change::Removed(Removal::Overwritten(_)))) => Ttl::Unknown,
            _ => ttl,
        };
        was_missing = seen.shows_it_gone();
    }
    ttl
}
