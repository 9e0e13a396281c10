//! A replay for people: each trial's steps, assumptions and comparison.

use super::{Pair, Replay};
use crate::report::document::{Block, Document};
use crate::report::terminal::{Page, Style};
use crate::reproduce::{Comparison, Trial};

pub(super) fn compose(replay: &Replay) -> Document<'static> {
    let mut blocks = Vec::new();
    for case in &replay.cases {
        if replay.cases.len() > 1 {
            blocks.extend([Block::Subsection(case.headline.clone()), Block::Paragraph(case.node.clone())]);
        }
        if case.reproduction.trials.is_empty() {
            let reason = case.reproduction.reason.as_deref().unwrap_or_default();
            blocks.push(Block::Paragraph(format!("Not run: {reason}.")));
        }
        blocks.extend(case.reproduction.trials.iter().flat_map(|pair| trial(pair, replay.server.as_deref())));
    }
    let (title, subtitle) = match replay.cases.as_slice() {
        [case] => (case.headline.clone(), format!("{}, {}", case.node, replay.window.text)),
        cases => (format!("{} keys, replayed", cases.len()), replay.window.text.clone()),
    };
    Document { title, subtitle, urgent: Vec::new(), blocks }
}

fn trial(Pair { on_engine, on_server }: &Pair, server: Option<&str>) -> Vec<Block<'static>> {
    let mechanism = on_engine.mechanism.as_ref().map(|name| format!(" ({})", name.replace('_', " ")));
    let on_real = on_server.as_ref().zip(server).map(|(trial, server)| format!(", and {} on {server}", trial.status));
    let [mechanism, on_real] = [mechanism, on_real].map(Option::unwrap_or_default);
    let heading = format!("{}{mechanism}: {} on the engine{on_real}", on_engine.cause.name(), on_engine.status);

    let real_reason = on_server.as_ref().and_then(|trial| trial.reason.clone());
    let setting = on_engine.scenario.as_ref().map(|scenario| {
        let settings = scenario.settings.iter().map(|(name, value)| format!(", {name} {value}"));
        format!("{}, seed {}{}", scenario.profile, scenario.seed, settings.collect::<String>())
    });
    let notes = [
        ("Reason", on_engine.reason.clone()),
        ("On the server", real_reason.filter(|reason| Some(reason) != on_engine.reason.as_ref())),
        ("Odds", on_engine.odds.map(|odds| odds.to_string())),
        ("Setting", setting),
    ];
    let assumed = on_engine.assumed.iter().map(|assumption| ("Assumed", Some(assumption.clone())));
    let notes = notes.into_iter().chain(assumed).filter_map(|(label, note)| Some(format!("{label}: {}", note?)));

    let mut blocks = vec![Block::Subsection(heading), Block::List(notes.collect())];
    if let Some(scenario) = &on_engine.scenario {
        let steps = (1..).zip(&scenario.steps).map(|(number, step)| vec![number.to_string(), step.to_string()]);
        blocks.push(Block::Table([vec!["Step".into(), "What".into()]].into_iter().chain(steps).collect()));
        blocks.push(observations(on_engine, on_server.as_ref().filter(|trial| !trial.observations.is_empty())));
    }
    blocks
}

fn observations(on_engine: &Trial, on_server: Option<&Trial>) -> Block<'static> {
    let trials = || [on_engine].into_iter().chain(on_server);
    let made = |trial: &Trial, row: &Comparison| match trial.observations.iter().find(|own| own.what == row.what) {
        Some(own) if own.fits => own.reproduced.clone(),
        Some(own) => format!("{} (differs)", own.reproduced),
        None => "none".into(),
    };
    let header = ["Observation", "Observed", "Reproduced"].into_iter().chain(on_server.map(|_| "Real server"));
    let mut rows: Vec<Vec<String>> = vec![header.map(String::from).collect()];
    for row in trials().flat_map(|trial| &trial.observations) {
        if rows.iter().all(|cells| cells[0] != row.what) {
            let seen = [row.what.clone(), row.observed.clone()];
            rows.push(seen.into_iter().chain(trials().map(|trial| made(trial, row))).collect());
        }
    }
    Block::Table(rows)
}

pub(super) fn text(document: &Document<'_>, style: Style) -> String {
    let mut page = Page::new(style);
    page.heading(&document.title);
    page.line(&document.subtitle);
    for block in &document.blocks {
        page.blank();
        match block {
            Block::Subsection(heading) => page.heading(heading),
            Block::Paragraph(text) => page.paragraph("", text),
            Block::List(items) => items.iter().for_each(|item| page.paragraph(" - ", item)),
            Block::Table(rows) if rows[0].len() == 2 => table::<2>(&mut page, rows),
            Block::Table(rows) if rows[0].len() == 3 => table::<3>(&mut page, rows),
            Block::Table(rows) => table::<4>(&mut page, rows),
            _ => {}
        }
    }
    page.finish()
}

fn table<const N: usize>(page: &mut Page, rows: &[Vec<String>]) {
    let cells = |row: &Vec<String>| std::array::from_fn(|column| row[column].clone());
    page.table::<N>(std::array::from_fn(|column| rows[0][column].as_str()), rows[1..].iter().map(cells));
}
