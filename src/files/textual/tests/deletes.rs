//! An application's own log of its deletes.

use super::*;
use crate::evidence::{Actor, Change, OriginKind};

#[test]
fn a_record_names_the_key_or_its_digest_and_who_asked() {
    let digest = "8254C329A92850F6D539DD376F4816EE2764517DA5E0235514AF433164480D7A";
    for record in [
        r#"{"time":"2026-02-03T10:00:00Z","key":"k","command":"DEL","caller":"cart","request_id":"r1","reason":"paid"}"#.to_owned(),
        format!(r#"app_1 | {{"ts":1770112800,"key_sha256":"{digest}","cmd":"delete","caller":"cart","requestId":"r1","reason":"paid"}}"#),
    ] {
        let other = r#"{"time":"2026-02-03T10:00:00Z","keys":["kk","K"],"command":"DEL"}"#;
        let source = Case::new().read(&format!("{other}\n{record}\n{{\"time\":\"2026-"));
        let said = |text: &str| Some(text.to_owned());
        let expected = Event {
            when: Span::second(TEN.0 / 1000),
            what: Happening::Key { key: "k".into(), db: None, change: Change::Targeted { command: "del".into() } },
            place: said("line 2"),
            by: Some(Actor { name: said("cart"), request_id: said("r1"), reason: said("paid"), ..Actor::default() }.into()),
        };
        assert_eq!((events(&source), source.origin.kind), (vec![&expected], OriginKind::DeleteLog));
        assert!(has_gap(&source, "broken JSON, the first at line 3"));
    }
}

#[test]
fn a_flush_needs_no_key_and_a_time_without_a_zone_is_widened() {
    for db in ["20", "20.0", "\"20\""] {
        let source = Case::new().read(&format!(r#"{{"time":"2026-02-03 10:00:00","command":"FLUSHDB","db":{db}}}"#));
        assert_eq!(happenings(&source), [Happening::Flush { all: false, db: Some(20) }]);
        assert!(events(&source)[0].when.ms() > 26 * HOUR && has_gap(&source, "--tz"));
    }
}

#[test]
fn records_may_stand_in_an_array_or_be_indented() {
    let record = serde_json::json!({"time": 1_770_112_800, "keys": ["a", "k"], "command": "DEL", "tags": {"a": 1}});
    let both = serde_json::json!([record, record]);
    for text in
        [format!("{both}"), format!("{both:#}"), format!("{record:#}\n{record:#}"), format!("[\n{record},\n{record}]")]
    {
        let source = Case::new().read(&text);
        assert_eq!((events(&source).len(), &source.gaps), (2, &Vec::new()), "{text}");
    }
}

#[test]
fn a_later_format_is_refused() {
    assert!(Case::new().fault(r#"{"format":2,"key":"k","command":"DEL"}"#).contains("upgrade keycase"));
}
