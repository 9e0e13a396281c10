//! CloudWatch's JSON and Grafana's CSV.

use serde_json::json;

use super::*;
use crate::evidence::Trace;

const MINUTE: i64 = 60_000;

/// One value a minute from 10:00, newest first as CloudWatch gives them. A negative one is missing.
fn cloudwatch(series: &[(&str, &[f64])]) -> String {
    let result = |(label, values): &(&str, &[f64])| {
        let points = values.iter().enumerate().rev().filter(|(_, value)| **value >= 0.0);
        let time = |minute| Zone::UTC.civil(TEN.plus_ms(minute as i64 * MINUTE)).to_rfc3339();
        let (times, values): (Vec<_>, Vec<f64>) = points.map(|(minute, value)| (time(minute), value)).unzip();
        json!({"Id": "m", "Label": label, "Timestamps": times, "Values": values, "StatusCode": "Complete"})
    };
    format!("{:#}", json!({"MetricDataResults": series.iter().map(result).collect::<Vec<_>>(), "Messages": []}))
}

/// A field's values, by minutes after 10:00.
fn course(trace: &Trace, field: &str) -> Vec<(i64, u64)> {
    trace.readings.iter().filter_map(|it| Some((it.at.ms_since(TEN) / MINUTE, it.number(field)?))).collect()
}

#[test]
fn counts_for_each_period_become_a_counter_and_nothing_else_is_made_up() {
    let source = Case::new().read(&cloudwatch(&[
        ("Evictions", &[0.0, 0.0, 0.0, 70.0, 30.0]),
        ("BytesUsedForCache", &[500.0, 600.0, 900.0, 1000.0, 1000.0]),
        ("DatabaseMemoryUsagePercentage", &[50.0, 60.0, 90.0, 100.0, 100.0]),
        ("CPUUtilization", &[1.0]),
    ]));
    let [trace] = &source.traces[..] else { panic!("{source:#?}") };
    assert_eq!(course(trace, "evicted_keys"), [(0, 0), (1, 0), (2, 0), (4, 70), (5, 100)]);
    let last = trace.readings.last().unwrap();
    assert_eq!((last.headroom(), last.number("expired_keys"), last.keys()), (Some(0), None, None));
    assert!(has_gap(&source, "CPUUtilization"));
}

#[test]
fn cloudwatch_counts_read_the_same_in_a_code_fence_as_statistics_and_through_grafana() {
    let statistics = json!({"Label": "Evictions", "Datapoints": [
        {"Timestamp": "2026-02-03T10:01:00Z", "Sum": 2.0, "Average": 1.0}, {"Timestamp": 1_770_112_800, "Sum": 5.0}
    ]});
    for text in [
        format!("$ aws cloudwatch get-metric-data\n```json\n{}\n```", cloudwatch(&[("Evictions", &[5.0, 2.0])])),
        cloudwatch(&[("Evictions", &[-1.0, 2.0])]) + &cloudwatch(&[("Evictions", &[5.0])]),
        statistics.to_string(),
        "Time,EVICTIONS_SUM\n1770112800000,5\n1770112860000,2".into(),
    ] {
        assert_eq!(course(&Case::new().read(&text).traces[0], "evicted_keys"), [(0, 0), (1, 5), (2, 7)], "{text}");
    }
}

#[test]
fn a_fall_in_keys_is_dated_widely_enough_to_hold_the_period_of_its_cause() {
    let keys = [900.0, 900.0, 900.0, 100.0, 100.0];
    let source = Case::new().read(&cloudwatch(&[("CurrItems", &keys), ("CurrVolatileItems", &keys)]));
    let counted = source.traces[0].readings.iter().filter_map(|it| Some((it.at.ms_since(TEN) / MINUTE, it.keys()?)));
    assert_eq!(counted.collect::<Vec<_>>(), [(1, 900), (2, 900), (4, 100), (5, 100)]);
}

#[test]
fn a_hole_breaks_the_trace_and_each_node_has_its_own() {
    let source = Case::new()
        .read(&cloudwatch(&[("a-001 Evictions", &[1.0, 2.0, -1.0, 4.0, 5.0]), ("a-002 Evictions", &[1.0, 1.0])]));
    let courses: Vec<_> = source.traces.iter().map(|trace| course(trace, "evicted_keys")).collect();
    assert_eq!(courses, [[(0, 0), (1, 1), (2, 3)], [(3, 3), (4, 7), (5, 12)], [(0, 0), (1, 1), (2, 2)]]);
    assert_eq!(source.traces[2].identity.address.as_deref(), Some("a-002"));
    assert!(has_gap(&source, "no data"));
}

#[test]
fn a_long_export_is_thinned_without_losing_a_rise_or_a_peak() {
    let mut random = fastrand::Rng::with_seed(2);
    let counts: Vec<_> = (0..9000).map(|_| if random.u8(..) == 0 { 5.0 } else { 0.0 }).collect();
    let memory: Vec<_> = (0..9000).map(|minute| if minute == 4567 { 999.0 } else { 100.0 }).collect();
    let source = Case::new().read(&cloudwatch(&[("Evictions", &counts), ("BytesUsedForCache", &memory)]));
    let evicted = course(&source.traces[0], "evicted_keys");
    assert!(evicted.len() < 3000 && evicted.last() == Some(&(9000, counts.iter().sum::<f64>() as u64)));
    assert!(evicted.iter().all(|&(minute, total)| counts[..minute as usize].iter().sum::<f64>() as u64 == total));
    assert!(course(&source.traces[0], "used_memory").iter().any(|&(_, bytes)| bytes == 999));
}

#[test]
fn a_csv_reads_the_same_however_it_was_exported_or_saved() {
    for csv in [
        "Time,evicted_keys\n1770112800000,1200\n1770112860000,1234567\n",
        "\"Time\",\"redis_evicted_keys_total{instance=\"\"a:1\"\", job=\"\"r\"\"}\"\n2026-02-03 10:00:00,1200\n2026-02-03 10:01:00,1234567",
        "sep=;\r\nEvictions on Tuesday\r\n\r\nevicted_keys;TIME\r\n1 234 567;03.02.2026 10:01\r\n1200,0;03.02.2026 10:00\r\n;\r\n9;Total",
        "Time\tMetric\tValue\n2026-02-03T10:00:00Z\tevicted_keys\t1200\n2026-02-03T11:01:00+01:00\tevicted_keys\t1,234,567",
        "Time,Evicted Keys,used_memory_rss\n1770112800000,1.200E+03,1\n1770112860000,\"1,234,567.000\",1\n",
        "Time,evicted_keys\n2026/02/03 10:00:00,\"1,200\"\n2026/02/03 10:00:30,\n2026/02/03 10:01:00,1234567\n",
    ] {
        assert_eq!(course(&Case::in_utc().read(csv).traces[0], "evicted_keys"), [(0, 1200), (1, 1_234_567)], "{csv}");
    }
}

#[test]
fn what_a_csv_leaves_in_doubt_is_refused_with_its_line_and_the_fix() {
    for (rows, words) in [
        ("Time,evicted_keys\n2026-02-03 10:00:00,1", "line 2: `2026-02-03 10:00:00` names no time zone"),
        ("Time,evicted_keys\n03/02/2026 10:00:00Z,1", "with the day or with the month"),
        ("Time,evicted_keys\n1770112800,1.2 K", "line 2, `evicted_keys`: `1.2 K` is not a plain number"),
        ("Time,evicted_keys\n1770112800,1.234", "fraction or thousands"),
        ("Time,evicted_keys\n1770112800,\"1,234.567\"", "not a whole number"),
        ("Time,evicted_keys\n1770112800,1.23E+08", "is rounded"),
        ("Time,evictions\n1770112800,0\n1770112860,500\n1770112920,500", "running total"),
        ("Time,evicted_keys\n1770112800,0.25", "not its rate"),
        ("Time,evicted_keys\n1770112800,1,234", "more cells than the header"),
        ("Time,evicted_keys\n1770112800,9\n1770112860,5\n1770112920,0", "falls too often"),
        ("Time,rate(redis_evicted_keys_total[5m]),evicted\n1770112800,1,1", "export raw counters"),
        ("{\"MetricDataResults\": [{\"Label\": \"Evictions\", ", "not the whole JSON"),
        (&cloudwatch(&[("Evictions", &[])]), "no data points"),
    ] {
        let fault = Case::new().fault(rows);
        assert!(fault.contains(words), "{fault}");
    }
}
