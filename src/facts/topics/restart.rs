//! Facts about whether the primary began a new run in the stretch, and when.

use super::loaded;
use crate::evidence::{Happening, Loaded, Reading};
use crate::facts::run::Run;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Sheet};
use crate::phrase::shell_word;

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let (owner, span) = (stretch.owner, stretch.span());
    let sighted_run = stretch.reading_with_sighting().and_then(Reading::run_id);
    let follows_sighting = |run: &Run<'_>| stretch.seen.is_some_and(|seen| run.start.from >= seen.to);
    let is_restart = |run: &&Run<'_>| {
        let may_lie_in_stretch = run.start.to > span.from && run.start.from <= span.to;
        let is_sighted_run = sighted_run.is_some() && run.id() == sighted_run;
        may_lie_in_stretch && !is_sighted_run && !began_as_replica(stretch, run) && !opens_the_log(stretch, run)
    };
    let blame = |run: &&Run<'_>| (follows_sighting(run), run.loaded == Some(&Loaded::Nothing), run.start.from);
    let restarts = owner.runs.iter().filter(is_restart);
    match restarts.clone().max_by_key(blame) {
        Some(run) => {
            let is_another_run = sighted_run.is_some() && run.readings.is_some();
            sheet.set(Fact::Restarted, true);
            sheet.set(Fact::Restarts, restarts.count() as u64);
            sheet.set(Fact::RestartWhen, run.start);
            sheet.set(Fact::RestartAfterSighting, stretch.seen.map(|_| follows_sighting(run) || is_another_run));
            sheet.set(Fact::RestartEnd, previous_end(stretch, run));
            loaded::fill(sheet, stretch, run);
        }
        None => {
            sheet.set(Fact::Restarted, ran_throughout(stretch, sighted_run).then_some(false));
            sheet.set(Fact::RestartWhen, owner.runs.iter().map(|run| run.start).rfind(|start| start.from <= span.to));
        }
    }

    let dump = owner.setting("dir").zip(owner.setting("dbfilename"));
    sheet.set(Fact::DumpPath, dump.map(|(dir, file)| shell_word(&format!("{}/{file}", dir.trim_end_matches('/')))));
    sheet.set(Fact::SavedSinceStart, owner.last(loaded::has_saved));
}

/// A node that restarted as a replica lost nothing that its primary had.
fn began_as_replica(stretch: &Stretch<'_, '_>, run: &Run<'_>) -> bool {
    stretch.owner.is_replica_at(run.start.to)
        || stretch.succession.promotion.is_some_and(|when| when.from >= run.start.to)
}

/// A log has to begin somewhere, and a start that it shows nothing before has lost nothing that we know of.
fn opens_the_log(stretch: &Stretch<'_, '_>, run: &Run<'_>) -> bool {
    let shows_nothing_before = match stretch.seen {
        Some(seen) => {
            stretch.seen_on.is_some_and(|node| node.is(stretch.owner))
                && run.loaded.is_some()
                && run.start.from <= seen.to
        }
        None => run.readings.is_none(),
    };
    shows_nothing_before && std::ptr::eq(run, &stretch.owner.runs[0])
}

fn ran_throughout(stretch: &Stretch<'_, '_>, sighted_run: Option<&str>) -> bool {
    let (owner, span) = (stretch.owner, stretch.span());
    let spans_it = |run: &Run<'_>| {
        run.readings.is_some_and(|(_, last)| last.at >= span.to)
            && (run.start.to <= span.from || began_as_replica(stretch, run))
    };
    let ends_in_sighted_run = sighted_run.is_some()
        && stretch.at_end(Reading::run_id) == sighted_run
        && owner.readings.last().is_some_and(|last| last.at >= span.to);
    ends_in_sighted_run || owner.runs.iter().any(spans_it)
}

fn previous_end(stretch: &Stretch<'_, '_>, run: &Run<'_>) -> Option<&'static str> {
    loaded::events_before(stretch, run).rev().find_map(|event| match event.what {
        Happening::Stopped { .. } => Some("an orderly stop"),
        Happening::Crashed { out_of_memory: true } => Some("being killed for lack of memory"),
        Happening::Crashed { .. } => Some("a crash"),
        _ => None,
    })
}
