//! Holds verdicts against the truth, and prints the tables of docs/accuracy.md.

use std::collections::BTreeMap;

use serde_json::Value;

use super::plan::{MIX, Plan};

const LEVELS: [&str; 4] = ["proven", "likely", "possible", "unknown"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Miss {
    NoReport,
    WrongProven,
    TruthRuledOut,
    TruthContradicted,
    WrongLikely,
}

pub struct Mark {
    truth: &'static str,
    said: String,
    confidence: String,
    /// The key was lost and is back, and the verdict is `present`: true, and no answer to why it went.
    says_only_present: bool,
    pub misses: Vec<Miss>,
    pub summary: String,
}

impl Mark {
    /// `case` is null if keycase gave no report.
    pub fn of(plan: &Plan, case: &Value) -> Self {
        let [said, mechanism, confidence] =
            ["cause", "mechanism", "confidence"].map(|field| case[field].as_str().unwrap_or("-").to_owned());
        let says_only_present = said == "present" && plan.is_loss() && plan.ends_present();
        let is_wrong = said != plan.cause && !says_only_present;
        let mut candidates = case["candidates"].as_array().into_iter().flatten();
        let exclusion = candidates.find(|rival| rival["cause"] == plan.cause && rival["status"] == "ruled_out");
        let misses = [
            (Miss::NoReport, case.is_null()),
            (Miss::WrongProven, is_wrong && confidence == "proven"),
            (Miss::TruthRuledOut, exclusion.is_some()),
            (Miss::TruthContradicted, said == plan.cause && case["reproduction"]["status"] == "contradicted"),
            (Miss::WrongLikely, is_wrong && confidence == "likely"),
        ];
        let summary = format!(
            "{} by {:?}{}, {:?}, decoys {:?}; said {said} by {mechanism} ({confidence}){}",
            plan.cause,
            plan.mechanism,
            if plan.is_refilled { " and refilled" } else { "" },
            plan.topology,
            plan.decoys,
            exclusion.map_or(String::new(), |rival| format!("; ruled out by {}", rival["because"])),
        );
        let misses = misses.into_iter().filter(|miss| miss.1).map(|miss| miss.0).collect();
        Self { truth: plan.cause, said, confidence, says_only_present, misses, summary }
    }
}

#[derive(Default)]
pub struct Score {
    pub marks: BTreeMap<u64, Mark>,
    pub discards: BTreeMap<&'static str, usize>,
}

impl Score {
    pub fn seeds_with(&self, miss: Miss) -> Vec<u64> {
        self.marks.iter().filter(|(_, mark)| mark.misses.contains(&miss)).map(|(seed, _)| *seed).collect()
    }

    fn count(&self, fits: impl Fn(&Mark) -> bool) -> usize {
        self.marks.values().filter(|mark| fits(mark)).count()
    }

    /// How many verdicts at this level were right, and of how many.
    pub fn right_at(&self, level: &str) -> (usize, usize) {
        let counts = |mark: &Mark| mark.confidence == level && !mark.says_only_present;
        (self.count(|mark| counts(mark) && mark.said == mark.truth), self.count(counts))
    }

    pub fn print(&self) {
        for (seed, mark) in self.marks.iter().filter(|(_, mark)| !mark.misses.is_empty()) {
            println!("{:?} seed {seed}: {}", mark.misses, mark.summary);
        }
        println!("\n{} incidents; discarded: {:?}\n", self.marks.len(), self.discards);
        println!("| Confidence | Verdicts | Right | Share |\n|---|--:|--:|--:|");
        for level in LEVELS {
            let (right, all) = self.right_at(level);
            let share = format!("{right} | {:.1}%", 100.0 * right as f64 / all.max(1) as f64);
            println!("| `{level}` | {all} | {} |", if level == "unknown" { "|" } else { &share });
        }
        println!("| `present`, of a key that is back | {} | | |", self.count(|mark| mark.says_only_present));
        self.print_matrix("All verdicts", &LEVELS);
        self.print_matrix("`proven` and `likely`", &LEVELS[..2]);
        println!();
        for miss in [Miss::NoReport, Miss::WrongProven, Miss::TruthRuledOut, Miss::TruthContradicted, Miss::WrongLikely]
        {
            println!("{miss:?}: {}", self.seeds_with(miss).len());
        }
    }

    fn print_matrix(&self, title: &str, levels: &[&str]) {
        let causes: Vec<_> = MIX.iter().map(|share| share.0).chain(["unknown"]).collect();
        println!("\n{title}\n\n| Truth | `{}` | All |\n|---|{}", causes.join("` | `"), "--:|".repeat(causes.len() + 1));
        for (truth, ..) in MIX {
            let in_row = |mark: &Mark| mark.truth == truth && levels.contains(&mark.confidence.as_str());
            let cells = causes.iter().map(|said| self.count(|mark| in_row(mark) && mark.said == *said).to_string());
            println!("| `{truth}` | {} | {} |", cells.collect::<Vec<_>>().join(" | "), self.count(in_row));
        }
    }
}
