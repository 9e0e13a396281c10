//! Fills a sheet, a topic at a time. Later topics read what earlier ones have set, so the order matters.

mod copies;
mod deadline;
mod eviction;
mod expiry;
mod failover;
mod finality;
mod flush;
mod intrusion;
mod key;
mod loaded;
mod mass;
mod memory;
mod migration;
mod policy;
mod record;
mod removal;
mod restart;
mod resync;
mod targeted;
mod whereabouts;
mod words;

use super::fall::Fall;
use super::life::Life;
use super::stretch::Stretch;
use super::{Fact, Sheet};
use crate::evidence::{Key, OriginKind, Span};
pub(super) use record::kind as record_kind;
pub use words::describe_actor;

pub(super) fn of_key(stretch: &Stretch<'_, '_>, key: &Key, life: &Life<'_>) -> Sheet {
    let mut sheet = Sheet::default();
    words::fill_key(&mut sheet, key);
    key::fill(&mut sheet, stretch, key, life);
    fill_server(&mut sheet, stretch);
    targeted::fill(&mut sheet, stretch, life);
    whereabouts::fill(&mut sheet, stretch, life);
    copies::fill(&mut sheet, stretch, key, life);
    migration::fill(&mut sheet, stretch, life);
    record::fill(&mut sheet, stretch, life);
    sheet.set(Fact::InWindow, key::went_in_window(&sheet, stretch.window(), life));
    sheet
}

pub(super) fn of_many(stretch: &Stretch<'_, '_>, fall: &Fall) -> Sheet {
    let mut sheet = Sheet::default();
    words::fill_pattern(&mut sheet, stretch.inquiry.question.pattern.as_ref());
    fill_server(&mut sheet, stretch);
    mass::fill(&mut sheet, stretch, fall);
    sheet.set(Fact::InWindow, true);
    sheet
}

fn fill_server(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    sheet.set(Fact::Mass, stretch.subject.is_none());
    sheet.set(Fact::Connect, stretch.inquiry.connection.clone());
    sheet.set(Fact::Primary, stretch.owner.address());
    let mut pieces = stretch.nodes.iter().flat_map(|node| &node.pieces);
    sheet.set(Fact::HasFiles, pieces.any(|piece| piece.is_dataset() || piece.kind() == OriginKind::Log));
    sheet.set(Fact::Stretch, stretch.span());
    sighting(sheet, stretch);
    database(sheet, stretch);
    resync::fill(sheet, stretch);
    failover::fill(sheet, stretch);
    restart::fill(sheet, stretch);
    removal::fill(sheet, stretch);
    flush::fill(sheet, stretch);
    expiry::fill(sheet, stretch);
    deadline::fill(sheet, stretch);
    memory::fill(sheet, stretch);
    eviction::fill(sheet, stretch);
    intrusion::fill(sheet, stretch);
}

fn sighting(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let has_record = stretch.life().is_some_and(|life| life.record.is_some());
    sheet.set(Fact::Sighted, stretch.seen.is_some() || has_record);
    sheet.set(Fact::SightedByEvidence, stretch.seen_on.is_some() || has_record);
    sheet.set(Fact::SightingWhen, stretch.seen);
    let is_dated_evidence = |seen: Span| seen.from.bounded().is_some() && Some(seen) != stretch.inquiry.seen;
    let is_certain = stretch.seen_on.is_some()
        && stretch.seen.is_some_and(is_dated_evidence)
        && stretch.life().is_none_or(|life| life.missed.is_some())
        && stretch.nodes.iter().flat_map(|node| &node.pieces).all(|piece| !piece.assumed);
    sheet.set(Fact::SightingCertain, is_certain);
}

fn database(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let db = stretch.inquiry.question.db;
    sheet.set(Fact::Db, u64::from(db));
    let Some(size) = stretch.at_end(|reading| reading.db(db)) else { return };
    sheet.set(Fact::ServerKeys, size.keys);
    if size.keys > 0 {
        sheet.set(Fact::TtlShare, size.with_ttl as f64 / size.keys as f64);
    } else {
        let databases = stretch.at_end(|reading| reading.keyspace.as_ref()).into_iter().flatten();
        sheet.set(Fact::FullerDb, databases.max_by_key(|(_, size)| size.keys).map(|(&db, _)| u64::from(db)));
    }
}

/// The dates of what can take every key at once: a restart, a promotion and a flush.
fn upheavals(sheet: &Sheet) -> impl Iterator<Item = Span> {
    let restart = sheet.period(Fact::RestartWhen).filter(|_| sheet.holds(Fact::Restarted));
    [restart, sheet.period(Fact::PromotionWhen), sheet.period(Fact::FlushWhen)].into_iter().flatten()
}
