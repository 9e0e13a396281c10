//! Facts about what a new run began with, and whether the key can have been in it.

use crate::evidence::{Event, Happening, Loaded, OriginKind, Reading, Span};
use crate::facts::counter::Counter;
use crate::facts::observation::Observation;
use crate::facts::run::Run;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Sheet};

/// An AOF this small holds a header and no key.
const EMPTY_AOF_BYTES: u64 = 100;

/// How long after its start a run may still be reading its AOF.
const MOST_LOADING_MS: i64 = 60_000;

struct Restart<'a, 'e> {
    stretch: &'a Stretch<'a, 'e>,
    run: &'a Run<'e>,
    /// The last reading of the run before.
    before: Option<&'e Reading>,
}

pub(super) fn fill<'e>(sheet: &mut Sheet, stretch: &Stretch<'_, 'e>, run: &Run<'e>) {
    let restart = Restart { stretch, run, before: stretch.owner.with_role_before(run.start.from) };
    let loaded = match run.loaded {
        Some(Loaded::Nothing) => Some("nothing"),
        Some(Loaded::Rdb { .. }) => Some("rdb"),
        Some(Loaded::Aof) => Some("aof"),
        Some(Loaded::Unknown) | None => run.first_reading().and_then(loaded_by_counters),
    };
    sheet.set(Fact::RestartLoaded, loaded);
    sheet.set(Fact::Persists, restart.persists());
    restart.key_counts(sheet, loaded == Some("rdb"));
    if let Some(seen) = stretch.seen {
        sheet.set(Fact::UnsavedAtSighting, restart.was_unsaved());
        sheet.set(Fact::SavedSinceSighting, restart.saved_since(seen));
        sheet.set(Fact::FileHasKey, restart.file_has_key());
        sheet.set(Fact::AofKept, restart.aof_kept().filter(|_| loaded == Some("aof")));
    }
}

/// What happened to the server from the start of the stretch up to a run.
pub(super) fn events_before<'e>(
    stretch: &Stretch<'_, 'e>,
    run: &Run<'_>,
) -> impl DoubleEndedIterator<Item = &'e Event> {
    let (from, to) = (stretch.span().from, run.start.to);
    stretch.owner.happenings().filter(move |event| event.when.to >= from && event.when.from <= to)
}

impl Restart<'_, '_> {
    fn persists(&self) -> Option<bool> {
        let setting = |name| self.stretch.owner.latest(self.run.start.from, |reading| reading.setting(name));
        Some(setting("appendonly")? == "yes" || !setting("save")?.is_empty())
    }

    fn key_counts(&self, sheet: &mut Sheet, is_from_rdb: bool) {
        let first = self.run.first_reading();
        let logged = if let Some(Loaded::Rdb { keys, .. }) = self.run.loaded { *keys } else { None };
        let loaded = first.and_then(keys_loaded).or(logged).filter(|_| is_from_rdb);
        sheet.set(Fact::KeysLoaded, loaded);
        let Some(before) = self.before.and_then(Reading::keys) else { return };
        sheet.set(Fact::KeysBeforeRestart, before);

        let ever_held = first.and_then(keys_ever_held);
        // 6.2 does not count what it loads; each write since has made at most about one key.
        let made =
            first.and_then(|first| Counter::Writes.read(first)?.checked_sub(Counter::Removals(None).read(first)?));
        let began_with = loaded.or(ever_held.zip(made).map(|(ever_held, made)| ever_held.saturating_sub(made)));
        sheet.set(Fact::LoadedAllKeys, began_with.map(|keys| keys >= before));
        let lost_share = |kept: u64| before.saturating_sub(kept) as f64 / before.max(1) as f64;
        sheet.set(Fact::RestartLostShare, loaded.or(ever_held).map(lost_share));
    }

    fn sighting(&self) -> Option<Observation<'_>> {
        self.stretch.life()?.sighting
    }

    /// A reading of the run before that counts the write that made the key.
    fn holding_the_key(&self) -> Option<&Reading> {
        let is_of_another_run =
            |reading: &&Reading| reading.run_id() != self.run.id() && reading.at <= self.run.start.to;
        self.stretch.reading_since_sighting(self.stretch.owner).filter(is_of_another_run)
    }

    fn was_unsaved(&self) -> Option<bool> {
        let is_a_write = self.sighting().is_some_and(|sighting| sighting.change().is_some());
        Some(is_a_write || self.holding_the_key()?.number("rdb_changes_since_last_save")? > 0)
    }

    /// When the RDB file that it loaded was written, by its log.
    fn loaded_save(&self) -> Option<Span> {
        if let Loaded::Rdb { saved, .. } = self.run.loaded? { *saved } else { None }
    }

    fn saved_since(&self, seen: Span) -> Option<bool> {
        let logged = events_before(self.stretch, self.run)
            .filter(|event| matches!(event.what, Happening::Saved | Happening::Stopped { saved: true }));
        let mut saves = logged.map(|event| event.when).chain(self.loaded_save()).chain(self.before.and_then(last_save));
        if saves.any(|save| save.from > seen.to && save.from <= self.run.start.to) {
            return Some(true);
        }
        self.loaded_save().filter(|save| save.to < seen.from).map(|_| false)
    }

    fn file_has_key(&self) -> Option<bool> {
        let life = self.stretch.life()?;
        let may_be_the_loaded_file = |look: &&Observation<'_>| {
            look.piece.kind() == OriginKind::Rdb
                && !look.piece.assumed
                && look.tells_state()
                && look.when.from <= self.run.start.to
                && self.loaded_save().map_or(!look.piece.loose, |save| save.overlaps(look.when))
        };
        // Where a backup lies beside the dump and the two disagree, nothing says which was loaded.
        let mut holds = life.on(life.owner).filter(may_be_the_loaded_file).map(Observation::shows_it_exists);
        holds.next().filter(|&first| holds.all(|other| other == first))
    }

    fn aof_kept(&self) -> Option<bool> {
        if self.sighting().is_some_and(|sighting| sighting.piece.current) {
            return Some(true);
        }

        let loading = Span::new(self.run.start.from, self.run.start.to.plus_ms(MOST_LOADING_MS));
        let is_truncation = |event: &Event| event.what == Happening::AofTruncated && event.when.overlaps(loading);
        let kept_since = |then: Option<&Reading>| aof_kept_its_length(then?, self.run.first_reading()?);
        let lost_some_tail =
            kept_since(self.before) == Some(false) || self.stretch.owner.happenings().any(is_truncation);
        kept_since(self.holding_the_key()).or(lost_some_tail.then_some(false))
    }
}

fn last_save(reading: &Reading) -> Option<Span> {
    Some(Span::second(reading.number("rdb_last_save_time")?.try_into().ok()?))
}

/// Whether a reading's run has written its RDB file. Until it has, the time of the last save is that of the start.
pub(super) fn has_saved(reading: &Reading) -> Option<bool> {
    let is_after_start = last_save(reading)?.from > reading.started()?.to.plus_ms(1000);
    Some(reading.number("rdb_saves").map_or(is_after_start, |saves| saves > 0))
}

fn keys_loaded(reading: &Reading) -> Option<u64> {
    Some(reading.number("rdb_last_load_keys_loaded")?.saturating_add(reading.number("rdb_last_load_keys_expired")?))
}

/// The keys that a run holds, and those that its counters say have gone.
fn keys_ever_held(reading: &Reading) -> Option<u64> {
    let gone = [Counter::EVICTED, Counter::EXPIRED, Counter::Removals(None)];
    gone.iter().try_fold(reading.keys()?, |sum, counter| Some(counter.read(reading)?.saturating_add(sum)))
}

fn loaded_by_counters(reading: &Reading) -> Option<&'static str> {
    let keys = reading.keys();
    if reading.number("aof_enabled")? == 1 {
        let is_empty = reading.number("aof_current_size").is_some_and(|bytes| bytes <= EMPTY_AOF_BYTES);
        return Some(if is_empty && keys == Some(0) { "nothing" } else { "aof" });
    }
    if let Some(loaded) = keys_loaded(reading) {
        return Some(if loaded > 0 { "rdb" } else { "nothing" });
    }
    // 6.2 does not count what it loads, but keys that no change of this run made came from a file.
    let changes = reading.number("rdb_changes_since_last_save").filter(|_| has_saved(reading) == Some(false));
    if changes.is_some() && keys > changes {
        return Some("rdb");
    }
    let is_untouched =
        [Counter::EVICTED, Counter::EXPIRED, Counter::Writes].iter().all(|counter| counter.read(reading) == Some(0));
    (keys == Some(0) && is_untouched).then_some("nothing")
}

/// An AOF only grows between rewrites, so one that is shorter than it was has lost its tail.
fn aof_kept_its_length(then: &Reading, now: &Reading) -> Option<bool> {
    // While a slow fsync runs, acknowledged writes wait in a buffer and are not yet in the file.
    let size_then = then.number("aof_current_size")?.saturating_add(then.number("aof_buffer_length").unwrap_or(0));
    let size_now = now.number("aof_current_size")?;
    let (base_then, base_now) = (then.number("aof_base_size")?, now.number("aof_base_size")?);
    if !now.version().is_some_and(|version| version.has_redis(7, 0)) {
        // 6.2 gives the size of the whole file at start as its base.
        return (now.number("total_forks") == Some(0)).then_some(base_now >= size_then);
    }
    if now.number("aof_rewrites") > Some(0) {
        return None;
    }
    if base_then.max(EMPTY_AOF_BYTES) != base_now.max(EMPTY_AOF_BYTES) {
        // It was rewritten since, with whatever it then held, or else replaced by an empty one.
        return (base_now <= EMPTY_AOF_BYTES).then_some(false).or((base_now > base_then).then_some(true));
    }
    let (tail_then, tail_now) = (size_then.saturating_sub(base_then), size_now.saturating_sub(base_now));
    // Writes since the start can make up for a lost tail.
    let only_removals = Counter::Writes.read(now) == Counter::Removals(None).read(now);
    let regrown = if only_removals { 0 } else { now.number("total_net_input_bytes")?.saturating_mul(2) };
    (tail_now < tail_then || tail_now >= tail_then.saturating_add(regrown)).then_some(tail_now >= tail_then)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_that_were_still_in_the_buffer_belong_to_the_tail_that_was_lost() {
        let reading = |version: &str, more: &str| {
            let mut reading = Reading::default();
            reading.absorb_info(&format!(
                "redis_version:{version}\naof_current_size:5000\ntotal_forks:0\n# Commandstats\n{more}"
            ));
            reading
        };
        for (version, base_now) in [("6.2.6", 5000), ("7.4.7", 88)] {
            let now = reading(version, &format!("aof_base_size:{base_now}"));
            let kept = |bytes| {
                aof_kept_its_length(&reading(version, &format!("aof_base_size:88\naof_buffer_length:{bytes}")), &now)
            };
            assert_eq!([kept(0), kept(40)], [Some(true), Some(false)], "{version}");
        }
    }
}
