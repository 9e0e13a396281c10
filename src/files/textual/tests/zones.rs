//! How a log's zone is fixed, and what becomes of its times when nothing fixes it.

use super::*;
use crate::evidence::{OriginKind, Trace};

fn line(zone: &str, at: Moment, message: &str) -> String {
    let civil = zone.parse::<Zone>().unwrap().civil(at);
    format!("1:M {} * {message}\n", civil.format("%d %b %Y %H:%M:%S%.3f"))
}

fn start(zone: &str, at: Moment) -> String {
    line(zone, at, "oO0OoO0OoO0Oo Redis is starting oO0OoO0OoO0Oo") + &line(zone, at, "Ready to accept connections")
}

/// The INFO of process 1, some time after it began at 10:00.
fn info(uptime_seconds: i64, more: &str) -> String {
    let micros = (TEN.0 + uptime_seconds * 1000) * 1000;
    format!("process_id:1\nserver_time_usec:{micros}\nuptime_in_seconds:{uptime_seconds}\n{more}")
}

fn spans(source: &Source) -> Vec<Span> {
    events(source).into_iter().map(|event| event.when).collect()
}

#[test]
fn with_nothing_to_fix_the_zone_a_time_covers_every_zone() {
    let source = Case::new().read(&start("UTC", TEN));
    assert_eq!(spans(&source), [Span::new(TEN.plus_ms(-14 * HOUR), TEN.plus_ms(12 * HOUR))]);
    assert!(has_gap(&source, "--tz"));
}

#[test]
fn each_kind_of_anchor_fixes_the_zone() {
    let zone = "Asia/Kathmandu";
    let saved = TEN.plus_ms(600_000);
    let log = start(zone, TEN) + &line(zone, saved, "DB saved on disk");
    let stop = format!("1:signal-handler ({}) Received SIGTERM scheduling shutdown...\n", saved.0 / 1000 + 9);
    let rdb = Source {
        traces: vec![Trace {
            events: vec![Event::new(Span::second(saved.0 / 1000), Happening::Saved)],
            ..Trace::default()
        }],
        ..Source::new(OriginKind::Rdb, "dump.rdb", &[])
    };
    let last_save = format!("rdb_last_save_time:{}", saved.0 / 1000);
    for (case, text) in [
        (Case::knowing(&info(900, "")), log.clone()),
        (Case::new(), log.clone() + &info(900, "")),
        (Case::knowing(&info(900, &last_save)), line(zone, saved, "DB saved on disk")),
        (Case { known: vec![rdb], ..Case::new() }, log.clone()),
        (Case::new(), log.clone() + &stop + &line(zone, saved.plus_ms(9100), "User requested shutdown...")),
        (Case::new(), format!("2026-02-03T10:10:00.02Z {}", line(zone, saved, "DB saved on disk"))),
    ] {
        let source = case.read(&text);
        assert_eq!((spans(&source).pop(), &source.gaps), (Some(Span::at(saved)), &Vec::new()), "{text}");
    }
}

#[test]
fn an_anchor_outranks_the_zone_that_the_user_reads_reports_in() {
    let case = Case { zone: "Europe/Berlin".parse().ok(), ..Case::knowing(&info(900, "")) };
    let source = case.read(&start("UTC", TEN));
    assert!(spans(&source) == [Span::at(TEN)] && has_gap(&source, "another zone"));
}

#[test]
fn restarts_and_saves_on_a_schedule_do_not_pass_for_an_anchor() {
    let hourly: String = (-3..=0).map(|hour| start("UTC", TEN.plus_ms(hour * HOUR))).collect();
    let live = Case { now: TEN.plus_ms(HOUR / 2), ..Case::knowing(&info(1800, "")) };
    assert_eq!(spans(&live.read(&hourly)).pop(), Some(Span::at(TEN)));
    assert!(has_gap(&Case::knowing(&info(1800, "")).read(&hourly), "every zone"), "an old reading fits each run");

    let saves: String = (1..4).map(|hour| line("UTC", TEN.plus_ms(hour * HOUR), "DB saved on disk")).collect();
    let later_save = format!("rdb_last_save_time:{}", TEN.plus_ms(5 * HOUR).0 / 1000);
    assert!(has_gap(&Case::knowing(&info(6 * 3600, &later_save)).read(&saves), "every zone"));
}

#[test]
fn in_any_zone_and_across_any_clock_change_every_span_holds_its_event() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..300 {
        let zone = random.choice(chrono_tz::TZ_VARIANTS).unwrap();
        let mut times: Vec<_> = (0..12).map(|_| TEN.plus_ms(random.i64(1..300 * 24 * HOUR))).collect();
        times.sort();
        let saves = times.iter().map(|&at| line(zone.name(), at, "DB saved on disk"));
        let log = start(zone.name(), TEN) + &saves.collect::<String>();
        let mut case = if random.bool() { Case::knowing(&info(5, "")) } else { Case::new() };
        (case.now, case.zone) = (times[11].plus_ms(random.i64(0..HOUR)), random.bool().then_some(Zone::Named(zone)));
        let found = spans(&case.read(&log));
        assert!(found.len() == 13 && found[1..].iter().zip(&times).all(|(span, at)| span.contains(*at)), "{zone}");
    }
}
