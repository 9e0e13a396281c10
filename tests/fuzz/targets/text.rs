//! Any bytes as a log, a paste, a delete log or exported metrics.

#![no_main]

use keycase::evidence::Moment;
use keycase::files::Context;
use keycase::files::textual::{self, Outcome, Text};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for question in &keycase_fuzz::questions() {
        let text = Text { name: "input".into(), reader: Box::new(bytes) };
        let context = Context { question, zone: None, known: &[], now: Moment(1_800_000_000_000), progress: &|_| {} };
        if let [Outcome::Read(source)] = &textual::read(vec![text], &context)[..] {
            keycase_fuzz::check(source);
        }
    }
});
