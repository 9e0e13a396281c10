//! The pipeline from evidence to report. It touches neither the network nor the clock.

use rayon::prelude::*;

use crate::evidence::{Key, Source};
use crate::facts::{self, Case, Inquiry, Scene};
use crate::phrase::Calendar;
use crate::playbook::{Ranking, Rules};
use crate::report::Report;
use crate::reproduce::Verifier;
use crate::verdict::Hearing;
use crate::zone::Zone;

/// With more keys than this, the facts of each would be most of the report.
const MOST_KEYS_WITH_FACTS: usize = 100;
/// The facts of this many keys are held at once.
const KEYS_AT_ONCE: usize = 256;

pub fn investigate(sources: &[Source], inquiry: &Inquiry, rules: &Rules, zone: Zone) -> Report {
    let scene = Scene::new(sources);
    let calendar = Calendar { zone, day: inquiry.question.window.to };
    let mut verifier = Verifier::new(&scene, inquiry);
    let list_facts = inquiry.question.keys.len() <= MOST_KEYS_WITH_FACTS;
    let mut verdicts = Vec::new();
    for batch in facts::subjects(inquiry).chunks(KEYS_AT_ONCE) {
        let rank = |key: &Option<&Key>| {
            let case = Case::of(&scene, inquiry, *key);
            (Ranking::of(rules, &case.sheet), case)
        };
        let ranked: Vec<_> = batch.par_iter().map(rank).collect();
        // In order, since the cases share one budget and the same evidence must give the same report.
        let reproductions: Vec<_> = ranked.iter().map(|(ranking, case)| verifier.verify(case, ranking)).collect();
        verdicts.par_extend(ranked.into_par_iter().zip(reproductions).map(|((ranking, case), reproduction)| {
            Hearing { case: &case, ranking: &ranking, reproduction, gaps: &scene.gaps, calendar, list_facts }.verdict()
        }));
    }
    Report::new(&scene, inquiry, verdicts, calendar)
}
