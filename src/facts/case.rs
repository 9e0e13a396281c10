//! Puts the facts of one question together.

use super::counter::Counter;
use super::life::Life;
use super::mass::Fall;
use super::scene::Scene;
use super::stretch::{Stretch, slack_ms};
use super::{Fact, Inquiry, Sheet, eviction, expiry, failover, intrusion, record, removal, restart, whereabouts};
use crate::evidence::{Change, Key, Moment, Reading, Role, Span, Ttl, Version};
use crate::phrase::shell_word;

pub struct Case {
    /// `None` for the question why so many keys went.
    pub key: Option<Key>,
    pub sheet: Sheet,
    pub home: Home,
    /// Recorded disappearances in the window before the one that the facts describe, latest first.
    pub earlier: Vec<Disappearance>,
}

/// The node that answers for the key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Home {
    /// An index into [`Scene::nodes`] of the primary.
    pub owner: usize,
    pub address: Option<String>,
    pub role: Option<Role>,
    pub version: Option<Version>,
    pub run_id: Option<String>,
    pub slot: Option<u16>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Disappearance {
    pub when: Span,
    /// One of the values of `record.kind`.
    pub kind: &'static str,
    pub source: String,
}

/// One case for each key, or a single one for a question without keys.
pub fn cases<'a>(scene: &'a Scene<'_>, inquiry: &'a Inquiry) -> impl Iterator<Item = Case> + 'a {
    let keys = &inquiry.question.keys;
    keys.iter().map(|key| of_key(scene, inquiry, key)).chain(keys.is_empty().then(|| of_many(scene, inquiry)))
}

fn of_many(scene: &Scene<'_>, inquiry: &Inquiry) -> Case {
    let fall = Fall::deepest(scene, inquiry);
    let mut stretch = fall.stretch(scene, inquiry);
    let mut sheet = Sheet::default();
    let pattern = inquiry.question.pattern.as_ref();
    sheet.set(Fact::Key, pattern.map(Key::to_string));
    sheet.set(Fact::MatchWord, pattern.map(|pattern| shell_word(&pattern.to_string())));
    sheet.set(Fact::InWindow, true);
    fill_common(&mut sheet, &mut stretch);
    fall.fill(&mut sheet, &stretch);
    Case { key: None, home: home(&stretch, None), sheet, earlier: Vec::new() }
}

fn of_key(scene: &Scene<'_>, inquiry: &Inquiry, key: &Key) -> Case {
    let life = Life::follow(scene, inquiry, key);
    let mut stretch = Stretch::of_key(scene, inquiry, key, &life);
    let mut sheet = Sheet::default();
    fill_key(&mut sheet, &stretch, key, &life);
    fill_common(&mut sheet, &mut stretch);
    record::fill(&mut sheet, &stretch, &life);
    whereabouts::fill(&mut sheet, &stretch, key, &life);
    sheet.set(Fact::WritesCovered, stretch.is_covered(stretch.span(), |sees| sees.writes, Counter::Writes));
    sheet.set(Fact::InWindow, went_in_window(&sheet, inquiry.question.window, &life));
    sheet.set(Fact::Resurrected, is_resurrected(&stretch, &life));

    let before_the_last = |seen: &&super::observation::Observation<'_>| {
        life.missed.is_some_and(|last| seen.precedes(&last) && seen.node == last.node)
    };
    let removals =
        life.observations.iter().rev().filter(|seen| seen.is_removal() && seen.when.overlaps(inquiry.question.window));
    let earlier = removals.filter(before_the_last).map(|seen| Disappearance {
        when: seen.when,
        kind: record::kind(record::removal_in(seen).as_ref()),
        source: seen.piece.cite(seen.place),
    });
    Case { key: Some(key.clone()), home: home(&stretch, Some(key)), earlier: earlier.collect(), sheet }
}

/// Later steps read what earlier ones have set, so the order matters.
fn fill_common(sheet: &mut Sheet, stretch: &mut Stretch<'_, '_>) {
    let (inquiry, db) = (stretch.inquiry, stretch.inquiry.question.db);
    sheet.set(Fact::Mass, stretch.subject.is_none());
    sheet.set(Fact::Db, u64::from(db));
    sheet.set(Fact::Connect, inquiry.connection.clone());
    sheet.set(Fact::Primary, stretch.owner().address());
    sheet.set(Fact::Stretch, stretch.span());
    sheet.set(Fact::Sighted, stretch.seen.is_some() || stretch.life().is_some_and(|life| life.record.is_some()));
    sheet.set(
        Fact::SightedByEvidence,
        stretch.seen_on.is_some() || stretch.life().is_some_and(|life| life.record.is_some()),
    );
    sheet.set(Fact::SightingWhen, stretch.seen);
    let all_tied = stretch.nodes().flat_map(|node| &node.pieces).all(|piece| !piece.assumed);
    sheet.set(
        Fact::SightingCertain,
        stretch.seen_on.is_some()
            && stretch.life().is_none_or(|life| life.missed.is_some())
            && all_tied
            && stretch.seen.is_some_and(|seen| seen.from.bounded().is_some() && Some(seen) != inquiry.seen),
    );
    let size = stretch.at_end(|reading| reading.db(db));
    sheet.set(Fact::ServerKeys, size.map(|size| size.keys));
    sheet.set(Fact::TtlShare, size.filter(|size| size.keys > 0).map(|size| size.with_ttl as f64 / size.keys as f64));

    let fullest = stretch
        .at_end(|reading| reading.keyspace.as_ref())
        .and_then(|all| all.iter().max_by_key(|(_, size)| size.keys));
    sheet
        .set(Fact::FullerDb, fullest.filter(|_| size.is_some_and(|size| size.keys == 0)).map(|(&db, _)| u64::from(db)));

    failover::fill(sheet, stretch);
    restart::fill(sheet, stretch);
    removal::fill(sheet, stretch);
    expiry::fill(sheet, stretch);
    eviction::fill(sheet, stretch);
    intrusion::fill(sheet, stretch);
}

fn fill_key(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, key: &Key, life: &Life<'_>) {
    let window = stretch.inquiry.question.window;
    sheet.set(Fact::Key, key.to_string());
    sheet.set(Fact::KeyWord, argument(key));
    sheet.set(Fact::MatchWord, kin(key).map(|glob| shell_word(&glob)));
    sheet.set(Fact::Present, life.present);
    sheet.set(
        Fact::LookedLive,
        life.latest.is_some_and(|seen| seen.is_live_look() && seen.when.from <= window.to.plus_ms(250)),
    );
    // Where nothing looked, asking is the user's word that it is missing.
    let is_unseen = life.present.is_none() && stretch.scene.nodes[0].live().is_none();
    sheet.set(Fact::Gone, life.missed.is_some() || is_unseen);
    sheet.set(Fact::GoneBy, life.missed.and_then(|missed| missed.when.to.bounded()));

    let type_name = life.last_known(|seen| seen.type_name());
    let new_type = life
        .missed
        .filter(|missed| missed.shows_it_exists())
        .and_then(|missed| missed.type_name())
        .filter(|&new| Some(new) != type_name);
    sheet.set(Fact::KeyType, type_name);
    sheet.set(Fact::TypeChanged, new_type.is_some());
    sheet.set(Fact::NewType, new_type);
    sheet.set(Fact::KeyBytes, life.last_known(|seen| seen.held()?.bytes));
    sheet.set(Fact::KeyIdle, life.sighting.or(life.latest).and_then(|seen| seen.held()?.idle_ms));
    sheet.set(Fact::KeyFrequency, life.last_known(|seen| seen.held()?.frequency.map(u64::from)));
    let left = life.latest.and_then(|seen| {
        if let Ttl::Until(deadline) = seen.held()?.ttl { Some(deadline.ms_since(seen.when.to)) } else { None }
    });
    sheet.set(Fact::TtlLeft, left.filter(|&ms| ms > 0));
    let by_evidence =
        life.sighting.filter(|_| stretch.seen != stretch.inquiry.seen).map(|seen| seen.piece.cite(seen.place));
    sheet.set(Fact::SightingSource, by_evidence.or(stretch.seen.map(|_| "your word".into())));
}

/// Whether the loss that the facts describe is the one that the window asks about.
fn went_in_window(sheet: &Sheet, window: Span, life: &Life<'_>) -> bool {
    let Some(missed) = life.missed.filter(|_| life.record.is_none()) else { return true };
    let deadline = sheet.number(Fact::Deadline).map(|ms| Span::at(Moment(ms as i64)));
    let was_over_before = missed.when.to < window.from || deadline.is_some_and(|deadline| deadline.to < window.from);
    // A key that was first missed after the window still went in it, if what would take it is dated there.
    let restart = sheet.period(Fact::RestartWhen).filter(|_| sheet.holds(Fact::Restarted));
    let dated = [deadline, restart, sheet.period(Fact::PromotionWhen), sheet.period(Fact::FlushWhen)];
    let by_the_end = missed.when.from <= window.to.plus_ms(slack_ms(window))
        || dated.into_iter().flatten().any(|when| window.encloses(when));
    by_the_end && (!was_over_before || sheet.number(Fact::WritesAtMost) == Some(0.0))
}

/// Whether a key that went is back although nobody wrote it: an older copy of the data took over.
fn is_resurrected(stretch: &Stretch<'_, '_>, life: &Life<'_>) -> bool {
    let Some((missed, latest)) =
        life.missed.zip(life.latest).filter(|(missed, latest)| !missed.shows_it_exists() && latest.shows_it_exists())
    else {
        return false;
    };
    let owner = stretch.owner();
    let since = Span::new(missed.when.from, latest.when.to);
    let restarted = owner.runs.iter().any(|run| run.start.from >= missed.when.to);
    let promoted = missed.node != life.owner && stretch.scene.nodes[missed.node].shard == owner.shard;
    let rewritten = life
        .observations
        .iter()
        .any(|seen| missed.precedes(seen) && matches!(seen.change(), Some(Change::Written { .. })));
    let deadline = |seen: Option<super::observation::Observation<'_>>| {
        seen?.held().map(|held| held.ttl).filter(|ttl| matches!(ttl, Ttl::Until(_)))
    };
    let same_deadline = deadline(Some(latest)).is_some_and(|now| now == life.ttl());
    let no_writes =
        owner.rise(Counter::Writes, super::counter::Interval::exactly(since)).is_some_and(|rise| rise.at_least == 0);
    let watched = stretch.subject.is_some_and(|(key, _)| owner.blind_spots(key, since, |sees| sees.writes).is_empty());
    (restarted || promoted) && !rewritten && (same_deadline || no_writes || watched)
}

fn home(stretch: &Stretch<'_, '_>, key: Option<&Key>) -> Home {
    let node = &stretch.scene.nodes[stretch.asked];
    let in_cluster = node.pieces.iter().any(|piece| piece.trace.identity.cluster_id.is_some());
    Home {
        owner: stretch.owner,
        address: node.address().map(str::to_owned),
        role: node.role_at(Moment::LATEST),
        version: node.version(),
        run_id: node.latest(Moment::LATEST, Reading::run_id).map(str::to_owned),
        slot: key.filter(|_| in_cluster).map(Key::slot),
    }
}

/// The key as it must be typed for keycase to read the same bytes.
fn argument(key: &Key) -> String {
    let shown = key.to_string();
    if shown.as_bytes() == key.0 && !shown.starts_with('-') {
        return shell_word(&shown);
    }
    format!("--quoted-input {}", shell_word(&format!("\"{}\"", shown.replace('"', "\\\""))))
}

/// A glob for the names that share the key's prefix.
fn kin(key: &Key) -> Option<String> {
    let name =
        str::from_utf8(&key.0).ok().filter(|name| !name.contains(Key::is_unprintable) && !name.starts_with('-'))?;
    let escaped = |text: &str| {
        text.chars().flat_map(|c| "*?[]\\".contains(c).then_some('\\').into_iter().chain([c])).collect::<String>()
    };
    Some(name.rsplit_once(':').map_or_else(|| escaped(name), |(prefix, _)| escaped(prefix) + ":*"))
}
