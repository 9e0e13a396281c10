//! Each form of text, through the same entry that the loader uses.

mod deletes;
mod info;
mod logs;
mod metrics;
mod pastes;
mod properties;
mod zones;

use super::{Context, Outcome, Text};
use crate::evidence::{Event, Happening, Moment, Question, Source, Span};
use crate::zone::Zone;

/// 2026-02-03 10:00:00 UTC
const TEN: Moment = Moment(1_770_112_800_000);
const HOUR: i64 = 3_600_000;

struct Case {
    question: Question,
    zone: Option<Zone>,
    known: Vec<Source>,
    now: Moment,
}

impl Case {
    /// About the key `k`, three days later.
    fn new() -> Self {
        let question = Question { keys: vec!["k".into()], pattern: None, db: 0, window: Span::UNBOUNDED };
        Self { question, zone: None, known: Vec::new(), now: TEN.plus_ms(72 * HOUR) }
    }

    fn in_utc() -> Self {
        Self { zone: Some(Zone::UTC), ..Self::new() }
    }

    /// With a pasted INFO already in hand.
    fn knowing(info: &str) -> Self {
        Self { known: vec![Self::new().read(info)], ..Self::new() }
    }

    fn outcomes(&self, texts: &[(&str, &[u8])]) -> Vec<Outcome> {
        let texts = texts.iter().map(|&(name, bytes)| Text { name: name.into(), reader: Box::new(bytes) }).collect();
        let Self { question, zone, known, now } = self;
        super::read(texts, &Context { question, zone: *zone, known, now: *now, progress: &|_| {} })
    }

    #[track_caller]
    fn read_all(&self, texts: &[(&str, &str)]) -> Vec<Source> {
        let bytes: Vec<_> = texts.iter().map(|(name, text)| (*name, text.as_bytes())).collect();
        let source = |outcome| match outcome {
            Outcome::Read(source) => source,
            Outcome::Foreign => panic!("not recognised: {texts:#?}"),
            Outcome::Faulty(error) => panic!("{error:#}: {texts:#?}"),
        };
        self.outcomes(&bytes).into_iter().map(source).collect()
    }

    #[track_caller]
    fn read(&self, text: &str) -> Source {
        self.read_all(&[("it", text)]).remove(0)
    }

    #[track_caller]
    fn fault(&self, text: &str) -> String {
        match self.outcomes(&[("it", text.as_bytes())]).remove(0) {
            Outcome::Faulty(error) => format!("{error:#}"),
            _ => panic!("not refused: {text}"),
        }
    }
}

fn events(source: &Source) -> Vec<&Event> {
    let all = source.traces.iter().flat_map(|trace| &trace.events);
    all.filter(|event| !matches!(event.what, Happening::Remark { .. })).collect()
}

fn happenings(source: &Source) -> Vec<Happening> {
    events(source).into_iter().map(|event| event.what.clone()).collect()
}

/// The text without the lines that hold these words.
fn without(text: &str, words: &str) -> String {
    text.lines().filter(|line| !line.contains(words)).map(|line| format!("{line}\n")).collect()
}

fn has_gap(source: &Source, words: &str) -> bool {
    source.gaps.iter().any(|gap| gap.contains(words))
}

#[test]
fn other_files_that_lie_beside_evidence_are_not_taken_for_it() {
    for text in [
        "# Keyspace\n\nA page about the keyspace, and role:master in it.\n",
        "port 6379\nmaxmemory 100mb\nsave 900 1\nrequirepass hunter2\n",
        "services:\n  cache:\n    image: redis:7\n    role: master\n    environment:\n      - PASS=x\n",
        "e7d1eecce10fd6bb5eb35b9f99a514335d9ba9ca 127.0.0.1:30001@31001 myself,master - 0 0 1 connected 0-5460\n",
        "{\"time\":\"2026-02-03T10:00:00Z\",\"key\":\"k\",\"command\":\"GET\"}\n",
        "{\n  \"format\": 1,\n  \"cases\": [{\n    \"maxmemory_policy\": \"allkeys-lru\"\n  }]\n}\n",
        "name,size\nk,1\n",
        "4312\n",
    ] {
        assert!(matches!(Case::new().outcomes(&[("it", text.as_bytes())])[..], [Outcome::Foreign]), "{text}");
    }
}
