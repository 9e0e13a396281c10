//! A replay for the terminal: each trial's steps, assumptions and comparison.

use super::{Pair, Replay};
use crate::report::terminal::{Page, Style};
use crate::reproduce::scenario::Scenario;
use crate::reproduce::{Comparison, Trial};

pub(super) fn render(replay: &Replay, style: Style) -> String {
    let mut page = Page::new(style);
    for case in &replay.cases {
        page.blank();
        page.heading(&case.headline);
        page.line(&format!("{}, {}", case.node, replay.window.text));
        if case.reproduction.trials.is_empty() {
            page.blank();
            page.paragraph("Not run: ", case.reproduction.reason.as_deref().unwrap_or_default());
        }
        case.reproduction.trials.iter().for_each(|pair| trial(&mut page, pair, replay.server.as_deref()));
    }
    page.finish()
}

fn trial(page: &mut Page, Pair { on_engine, on_server }: &Pair, server: Option<&str>) {
    let mechanism = on_engine.mechanism.as_ref().map(|name| format!(" ({})", name.replace('_', " ")));
    let on_real = on_server.as_ref().zip(server).map(|(trial, server)| format!(", and {} on {server}", trial.status));
    let [mechanism, on_real] = [mechanism, on_real].map(Option::unwrap_or_default);
    page.blank();
    page.heading(&format!("{}{mechanism}: {} on the engine{on_real}", on_engine.cause.name(), on_engine.status));
    on_engine.reason.iter().for_each(|reason| page.paragraph(" Because: ", reason));
    let real_reason = on_server.as_ref().and_then(|trial| trial.reason.as_ref());
    let real_reason = real_reason.filter(|&reason| Some(reason) != on_engine.reason.as_ref());
    real_reason.iter().for_each(|reason| page.paragraph(" On the server: ", reason));
    on_engine.odds.iter().for_each(|odds| page.paragraph(" Odds:    ", &odds.to_string()));
    for (index, assumption) in on_engine.assumed.iter().enumerate() {
        page.paragraph(if index == 0 { " Assumed: " } else { "          " }, assumption);
    }
    if let Some(scenario) = &on_engine.scenario {
        steps(page, scenario);
        page.blank();
        observations(page, on_engine, on_server.as_ref().filter(|trial| !trial.observations.is_empty()));
    }
}

fn steps(page: &mut Page, scenario: &Scenario) {
    let settings = scenario.settings.iter().map(|(name, value)| format!(", {name} {value}"));
    page.paragraph(
        " Setting: ",
        &format!("{}, seed {}{}", scenario.profile, scenario.seed, settings.collect::<String>()),
    );
    for (index, step) in scenario.steps.iter().enumerate() {
        page.paragraph(&format!("{:>8}. ", index + 1), &step.to_string());
    }
}

fn observations(page: &mut Page, on_engine: &Trial, on_server: Option<&Trial>) {
    let made = |trial: &Trial, row: &Comparison| match trial.observations.iter().find(|own| own.what == row.what) {
        Some(own) if own.fits => own.reproduced.clone(),
        Some(own) => format!("{} (differs)", own.reproduced),
        None => "none".into(),
    };
    let rows = on_engine.observations.iter();
    let Some(on_server) = on_server else {
        let cells = rows.map(|row| [row.what.clone(), row.observed.clone(), made(on_engine, row)]);
        return page.table(["", "Observed", "Reproduced"], cells);
    };
    let only_real = on_server.observations.iter().filter(|row| rows.clone().all(|known| known.what != row.what));
    let cells = |row: &Comparison| [row.what.clone(), row.observed.clone(), made(on_engine, row), made(on_server, row)];
    page.table(["", "Observed", "Reproduced", "Real server"], rows.clone().chain(only_real).map(cells));
}
