//! Facts about a new run of the primary, and about what it began with.

use super::counter::Counter;
use super::node::{Node, Run};
use super::stretch::Stretch;
use super::{Fact, Sheet};
use crate::evidence::{Happening, Loaded, Moment, OriginKind, Reading, Role, Span};
use crate::phrase::shell_word;

/// An AOF this small holds a header and no key.
const EMPTY_AOF_BYTES: u64 = 100;

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let span = stretch.span();
    let sighted_run = stretch.reading_with_sighting().and_then(Reading::run_id);
    let is_new = |run: &&Run<'_>| {
        let is_sighted_run = sighted_run.is_some() && run.readings.and_then(|(first, _)| first.run_id()) == sighted_run;
        !is_sighted_run && run.start.to > span.from && run.start.from <= span.to
    };
    // A node that restarted as a replica lost nothing that its primary had.
    let owner = stretch.owner();
    let promoted = sheet.period(Fact::PromotionWhen);
    let as_replica = |run: &Run<'_>| {
        owner.role_at(run.start.to) == Some(Role::Replica) || promoted.is_some_and(|when| when.from >= run.start.to)
    };
    let restarts = owner.runs.iter().filter(is_new).filter(|run| !as_replica(run));
    // A log has to begin somewhere, and a start that it shows nothing before has lost nothing that we know of.
    let opens_the_log = |run: &Run<'_>| {
        let made_the_sighting = stretch.seen_on == Some(stretch.owner)
            && run.loaded.is_some()
            && stretch.seen.is_some_and(|seen| run.start.from <= seen.to);
        std::ptr::eq(run, &owner.runs[0]) && (made_the_sighting || (stretch.seen.is_none() && run.readings.is_none()))
    };
    let follows_sighting = |run: &Run<'_>| stretch.seen.is_some_and(|seen| run.start.from >= seen.to);
    let restart = restarts
        .filter(|run| !opens_the_log(run))
        .max_by_key(|run| (follows_sighting(run), run.loaded == Some(&Loaded::Nothing), run.start.from));
    let reaches_the_end = |node: &Node<'_>| {
        node.runs.iter().any(|run| {
            (run.start.to <= span.from || as_replica(run)) && run.readings.is_some_and(|(_, last)| last.at >= span.to)
        })
    };
    let same_run_throughout = sighted_run.is_some()
        && stretch.at_end(Reading::run_id) == sighted_run
        && owner.readings.last().is_some_and(|last| last.at >= span.to);
    sheet.set(
        Fact::Restarted,
        restart.map(|_| true).or((reaches_the_end(owner) || same_run_throughout).then_some(false)),
    );
    sheet.set(
        Fact::RestartWhen,
        restart.or(owner.runs.iter().rfind(|run| run.start.from <= span.to)).map(|run| run.start),
    );

    let path = |name| owner.latest(Moment::LATEST, |reading| reading.setting(name));
    sheet.set(
        Fact::DumpPath,
        path("dir")
            .zip(path("dbfilename"))
            .map(|(dir, file)| shell_word(&format!("{}/{file}", dir.trim_end_matches('/')))),
    );
    sheet.set(Fact::SavedSinceStart, owner.latest(Moment::LATEST, has_saved));
    if let Some(run) = restart {
        let after_sighting =
            stretch.seen.map(|seen| run.start.from >= seen.to || (sighted_run.is_some() && run.readings.is_some()));
        sheet.set(Fact::RestartAfterSighting, after_sighting);
        describe(sheet, stretch, run);
    }
}

fn has_saved(reading: &Reading) -> Option<bool> {
    let saved = Moment::from_seconds(reading.number("rdb_last_save_time")?.try_into().ok()?);
    Some(reading.number("rdb_saves").map_or(saved > reading.started()?.to.plus_ms(1000), |saves| saves > 0))
}

fn describe(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, run: &Run<'_>) {
    let node = stretch.owner();
    let first = run.readings.map(|(first, _)| first);
    let before =
        node.readings.iter().rev().find(|reading| reading.at <= run.start.from && reading.role().is_some()).copied();
    let from_log = match run.loaded {
        Some(Loaded::Nothing) => Some("nothing"),
        Some(Loaded::Rdb { .. }) => Some("rdb"),
        Some(Loaded::Aof) => Some("aof"),
        _ => None,
    };
    let loaded = from_log.or(first.and_then(loaded));
    sheet.set(Fact::RestartLoaded, loaded);
    let (saved, logged_keys) =
        if let Some(Loaded::Rdb { saved, keys }) = run.loaded { (*saved, *keys) } else { (None, None) };
    let counted = first.and_then(|first| {
        Some(first.number("rdb_last_load_keys_loaded")?.saturating_add(first.number("rdb_last_load_keys_expired")?))
    });
    let keys_loaded = counted.or(logged_keys).filter(|_| loaded == Some("rdb"));
    sheet.set(Fact::KeysLoaded, keys_loaded);
    let keys_before = before.and_then(Reading::keys);
    sheet.set(Fact::KeysBeforeRestart, keys_before);
    let accounted = first.and_then(|first| {
        [Counter::EVICTED, Counter::EXPIRED, Counter::Removals(None)]
            .iter()
            .try_fold(first.keys()?, |sum, counter| Some(counter.read(first)?.saturating_add(sum)))
    });
    // 6.2 does not count what it loads; each write since has made at most about one key.
    let made = first.and_then(|first| Counter::Writes.read(first)?.checked_sub(Counter::Removals(None).read(first)?));
    let began_with = keys_loaded.or(accounted.zip(made).map(|(accounted, made)| accounted.saturating_sub(made)));
    sheet.set(Fact::LoadedAllKeys, began_with.zip(keys_before).map(|(began_with, before)| began_with >= before));
    let lost = |(before, kept): (u64, u64)| before.saturating_sub(kept) as f64 / before.max(1) as f64;
    sheet.set(Fact::RestartLostShare, keys_before.zip(keys_loaded.or(accounted)).map(lost));

    let setting = |name| node.latest(run.start.from, |reading| reading.setting(name));
    let (appends, has_save_points) =
        (setting("appendonly").map(|on| on == "yes"), setting("save").map(|points| !points.is_empty()));
    sheet.set(Fact::Persists, if appends == Some(true) { appends } else { appends.and(has_save_points) });

    let earlier = node
        .events
        .iter()
        .filter(|(_, event)| event.when.from <= run.start.to && event.when.to >= stretch.span().from)
        .map(|(_, event)| *event);
    let mut ending = earlier.clone().filter_map(|event| match event.what {
        Happening::Stopped { .. } => Some("an orderly stop"),
        Happening::Crashed { out_of_memory: true } => Some("being killed for lack of memory"),
        Happening::Crashed { .. } => Some("a crash"),
        _ => None,
    });
    sheet.set(Fact::RestartEnd, ending.next_back());

    let Some(seen) = stretch.seen else { return };
    let at_sighting = stretch.reading_at_sighting();
    let unsaved =
        at_sighting.and_then(|reading| reading.number("rdb_changes_since_last_save")).map(|changes| changes > 0);
    let was_written = stretch.life().and_then(|life| life.sighting).is_some_and(|sighting| sighting.change().is_some());
    sheet.set(Fact::UnsavedAtSighting, if was_written { Some(true) } else { unsaved });
    let last_save =
        before.and_then(|reading| reading.number("rdb_last_save_time")).map(|seconds| Span::second(seconds as i64));
    let saves = earlier
        .filter(|event| matches!(event.what, Happening::Saved | Happening::Stopped { saved: true }))
        .map(|event| event.when);
    let saved_since = saves.chain(saved).chain(last_save).any(|save| save.from > seen.to && save.from <= run.start.to);
    sheet.set(
        Fact::SavedSinceSighting,
        saved_since.then_some(true).or(saved.filter(|save| save.to < seen.from).map(|_| false)),
    );

    let in_loaded_file = |seen: &&super::observation::Observation<'_>| {
        seen.piece.kind() == OriginKind::Rdb
            && seen.node == stretch.owner
            && !seen.piece.assumed
            && seen.when.from <= run.start.to
            && saved.is_none_or(|saved| saved.hull(seen.when).ms() <= 3000)
    };
    // Where a backup lies beside the dump and the two disagree, nothing says which was loaded.
    let files = stretch
        .life()
        .into_iter()
        .flat_map(|life| &life.observations)
        .filter(in_loaded_file)
        .filter(|look| look.tells_state());
    let mut holds = files.map(|look| look.shows_it_exists());
    sheet.set(Fact::FileHasKey, holds.next().filter(|&first| holds.all(|other| other == first)));
    let truncated = node.events.iter().any(|(_, event)| {
        event.what == Happening::AofTruncated
            && event.when.overlaps(Span::new(run.start.from, run.start.to.plus_ms(60_000)))
    });
    let still_in_file = stretch.life().and_then(|life| life.sighting).is_some_and(|sighting| sighting.piece.current);
    let holding_it = if was_written { before.filter(|reading| reading.at > seen.to) } else { at_sighting };
    let kept =
        if still_in_file { Some(true) } else { holding_it.zip(first).and_then(|(then, now)| aof_kept(then, now)) };
    sheet.set(Fact::AofKept, kept.or(truncated.then_some(false)).filter(|_| loaded == Some("aof")));
}

/// What a run's counters say that it began with.
fn loaded(reading: &Reading) -> Option<&'static str> {
    let keys = reading.keys();
    let changes = reading.number("rdb_changes_since_last_save").filter(|_| has_saved(reading) == Some(false));
    let removed = [Counter::EVICTED, Counter::EXPIRED, Counter::Writes].map(|counter| counter.read(reading));
    let from_file = reading
        .number("rdb_last_load_keys_loaded")
        .zip(reading.number("rdb_last_load_keys_expired"))
        .map(|counts| counts != (0, 0));
    if reading.number("aof_enabled")? == 1 {
        let is_empty = reading.number("aof_current_size").is_some_and(|bytes| bytes <= EMPTY_AOF_BYTES);
        return Some(if is_empty && keys == Some(0) { "nothing" } else { "aof" });
    }
    match from_file {
        Some(from_file) => Some(if from_file { "rdb" } else { "nothing" }),
        // 6.2 does not count what it loads, but keys that no change of this run made came from a file.
        None if keys.zip(changes).is_some_and(|(keys, changes)| keys > changes) => Some("rdb"),
        None => (keys == Some(0) && removed == [Some(0); 3]).then_some("nothing"),
    }
}

/// An AOF only grows between rewrites, so one that is shorter than it was has lost its tail.
fn aof_kept(then: &Reading, now: &Reading) -> Option<bool> {
    let (was, is) = (then.number("aof_current_size")?, now.number("aof_current_size")?);
    let counts_base_alone = now.version().is_some_and(|version| version.has_redis(7, 0));
    let (base_then, base_now) = (then.number("aof_base_size")?, now.number("aof_base_size")?);
    if !counts_base_alone {
        // 6.2 gives the size of the whole file at start as its base.
        return (now.number("total_forks") == Some(0)).then_some(base_now >= was);
    }
    if base_then.max(EMPTY_AOF_BYTES) != base_now.max(EMPTY_AOF_BYTES) {
        // It was rewritten since, with whatever it then held, or else replaced by an empty one.
        return (base_now <= EMPTY_AOF_BYTES).then_some(false).or((base_now > base_then).then_some(true));
    }
    let (was, is) = (was.saturating_sub(base_then), is.saturating_sub(base_now));
    // Writes since the start can make up for a lost tail.
    let only_removals = Counter::Writes.read(now) == Counter::Removals(None).read(now);
    let regrown = if only_removals { 0 } else { now.number("total_net_input_bytes")?.saturating_mul(2) };
    (is < was || is >= was.saturating_add(regrown)).then_some(is >= was)
}
