//! The pipeline from evidence to report. It touches neither the network nor the clock.

use crate::evidence::Source;
use crate::facts::{self, Inquiry, Scene};
use crate::phrase::Calendar;
use crate::playbook::{Ranking, Rules};
use crate::report::Report;
use crate::reproduce::Verifier;
use crate::verdict::Hearing;
use crate::zone::Zone;

/// With more keys than this, the facts of each would be most of the report.
const MOST_KEYS_WITH_FACTS: usize = 100;

pub fn investigate(sources: &[Source], inquiry: &Inquiry, rules: &Rules, zone: Zone) -> Report {
    let scene = Scene::new(sources);
    let calendar = Calendar { zone, day: inquiry.question.window.to };
    let mut verifier = Verifier::new(&scene, inquiry);
    let list_facts = inquiry.question.keys.len() <= MOST_KEYS_WITH_FACTS;
    let verdicts = facts::cases(&scene, inquiry).map(|case| {
        let ranking = Ranking::of(rules, &case.sheet);
        let reproduction = verifier.verify(&case, &ranking);
        Hearing { case: &case, ranking: &ranking, reproduction, gaps: &scene.gaps, calendar, list_facts }.verdict()
    });
    Report::new(&scene, inquiry, verdicts.collect(), calendar)
}
