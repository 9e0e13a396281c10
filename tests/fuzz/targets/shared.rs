//! What the fuzz targets ask, and what must hold of any answer.

use keycase::evidence::{Question, Source, Span};
use keycase::files::persistence::{self, Circumstances};

/// One about keys and one about a pattern, since the readers take other paths for each.
pub fn questions() -> [Question; 2] {
    let keys = ["k", "j", "7", &"long".repeat(9)].map(Into::into).into();
    let about_keys = Question { keys, pattern: None, db: 0, window: Span::UNBOUNDED };
    [Question { keys: Vec::new(), pattern: Some("*[a-k]?*".into()), ..about_keys.clone() }, about_keys]
}

pub fn check(source: &Source) {
    for trace in &source.traces {
        let events = trace.events.iter().map(|event| event.when);
        let looks = trace.looks.iter().map(|look| look.when);
        for span in events.chain(looks).chain(trace.coverage.iter().map(|coverage| coverage.span)) {
            assert!(span.from <= span.to, "{span:?} runs backwards");
        }
    }
}

pub fn read_persistence(bytes: &[u8]) {
    for question in questions() {
        let known = Circumstances { whole: bytes.len().is_multiple_of(2), ..Circumstances::default() };
        check(&persistence::read(&mut &*bytes, "input", known, &question));
    }
}
