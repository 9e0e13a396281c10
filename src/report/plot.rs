//! Draws the charts as inline SVG. Horizontal positions are percentages, so text keeps its size at any width.

use super::chart::{Chart, Line, Unit};
use super::exhibits::{Exhibits, Mark};
use super::html::{each, escape};
use crate::evidence::{Moment, Span};
use crate::phrase;

const HEIGHT_PX: f64 = 84.0;
/// Marks closer than this share of the width have their numbers stacked.
const LABEL_PERCENT: f64 = 3.0;
const LABEL_PX: usize = 20;

pub(super) fn render(exhibits: &Exhibits) -> String {
    let (drawn, empty): (Vec<_>, Vec<_>) = exhibits.charts.iter().partition(|chart| !chart.lines.is_empty());
    let mut notes = Vec::new();
    if drawn.iter().any(|chart| chart.unit != Unit::Bytes) {
        notes.push("Rates are averages from one reading to the next.".to_owned());
    }
    if !empty.is_empty() {
        let titles = Vec::from_iter(empty.iter().map(|chart| chart.title.to_lowercase())).join(", ");
        notes.push(format!("The readings in the window give no chart of: {titles}."));
    }
    if drawn.len() < 2 {
        notes.push("A recording, snapshots or --prometheus supply the history.".into());
    }
    if exhibits.nodes_left_out > 0 {
        notes.push(format!("Not drawn: {}.", phrase::counted(exhibits.nodes_left_out, "other node")));
    }
    let notes = format!("<p class=\"note\">{}</p>\n", escape(&notes.join(" ")));
    if drawn.is_empty() && exhibits.marks.is_empty() {
        return notes;
    }
    let key = |(index, name): (usize, &String)| format!("<span class=\"key n{index}\">{}</span> ", escape(name));
    let has_limit = drawn.iter().flat_map(|chart| &chart.lines).any(|line| line.is_limit);
    let legend = each(exhibits.charted_nodes.iter().enumerate(), key)
        + if has_limit { "<span class=\"key limit\">maxmemory</span>" } else { "" };
    let marks = each(&exhibits.marks, |mark| format!("<li class=\"{}\">{}</li>\n", class(mark), escape(&mark.text)));
    format!(
        "<div class=\"charts\"><p class=\"legend\">{legend}</p>\n{}{}{}<ol class=\"marks\">\n{marks}</ol></div>\n{notes}",
        numbers(exhibits),
        each(drawn, |chart| figure(chart, exhibits)),
        axis(&exhibits.ticks),
    )
}

fn percent(at: Moment, window: Span) -> f64 {
    (at.ms_since(window.from) as f64 / window.ms().max(1) as f64).clamp(0.0, 1.0) * 100.0
}

fn class(mark: &Mark) -> String {
    format!("{:?}", mark.kind).to_lowercase()
}

/// A mark's ends, across the width.
fn extent(mark: &Mark, window: Span) -> (f64, f64) {
    (percent(mark.when.from, window), percent(mark.when.to, window))
}

/// The marks' numbers, above the first chart.
fn numbers(exhibits: &Exhibits) -> String {
    let mut rows: Vec<Vec<f64>> = Vec::new();
    let labels = each(exhibits.marks.iter().zip(1..), |(mark, number)| {
        let (from, to) = extent(mark, exhibits.window);
        let x = from.midpoint(to);
        let free = rows.iter().position(|taken| taken.iter().all(|other| (other - x).abs() >= LABEL_PERCENT));
        let row = free.unwrap_or(rows.len());
        rows.resize(rows.len().max(row + 1), Vec::new());
        rows[row].push(x);
        let y = row * LABEL_PX + LABEL_PX / 2;
        format!(
            "<g class=\"{}\"><title>{}</title><circle cx=\"{x:.2}%\" cy=\"{y}\" r=\"9\"/>\
             <text x=\"{x:.2}%\" y=\"{y}\">{number}</text></g>",
            class(mark),
            escape(&mark.text),
        )
    });
    format!("<svg class=\"numbers\" height=\"{}\" aria-hidden=\"true\">{labels}</svg>\n", rows.len() * LABEL_PX)
}

fn figure(chart: &Chart, exhibits: &Exhibits) -> String {
    let used = chart.lines.iter().filter(|line| !line.is_limit).flat_map(|line| line.strokes.iter().flatten());
    let (least, most) = used.fold((f64::MAX, 0.0_f64), |(least, most), &(_, it)| (least.min(it), most.max(it)));
    let all = chart.lines.iter().flat_map(|line| line.strokes.iter().flatten());
    let top = if chart.unit == Unit::Share { 1.0 } else { all.fold(0.0_f64, |top, &(_, it)| top.max(it)) };
    let [least, most, top_label] = [least.min(most), most, top].map(|value| amount(value, chart.unit));
    let range = if least == most { most } else { format!("{least} to {most}") };
    let marks = each(&exhibits.marks, |mark| {
        let (class, (from, to)) = (class(mark), extent(mark, exhibits.window));
        match to - from {
            ..0.4 => format!("<line class=\"mark {class}\" x1=\"{from:.2}%\" x2=\"{from:.2}%\" y2=\"100%\"/>"),
            width => format!("<rect class=\"{class}\" x=\"{from:.2}%\" width=\"{width:.2}%\" height=\"100%\"/>"),
        }
    });
    // A chart of zeroes needs no room.
    let height = if top > 0.0 { HEIGHT_PX } else { 16.0 };
    let scale = if top > 0.0 { format!("<text x=\"-8\" y=\"0\">{top_label}</text>") } else { String::new() };
    let title = escape(&chart.title);
    format!(
        "<figure><figcaption><strong>{title}</strong> {range}</figcaption>\n\
         <svg class=\"plot\" height=\"{height}\" role=\"img\" aria-label=\"{title}: {range}\">\
         <rect class=\"frame\" width=\"100%\" height=\"100%\"/>{marks}{scale}<text x=\"-8\" y=\"100%\">0</text>\
         <svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\">{}</svg></svg></figure>\n",
        each(chart.lines.iter().rev(), |line| path(line, chart.unit, top, exhibits.window)),
    )
}

fn path(line: &Line, unit: Unit, top: f64, window: Span) -> String {
    let place = |&(at, value): &(Moment, f64)| {
        format!("{:.2} {:.1}", percent(at, window), 100.0 - value / top.max(f64::MIN_POSITIVE) * 100.0)
    };
    let strokes = each(&line.strokes, |stroke| {
        each(stroke.iter().enumerate(), |(index, point)| {
            // Steps come in pairs of ends; one that does not begin where the last ended is not joined to it.
            let is_apart = index == 0 || (unit != Unit::Bytes && index % 2 == 0 && stroke[index - 1].0 != point.0);
            format!("{}{}", if is_apart { 'M' } else { 'L' }, place(point))
        })
    });
    // A gauge is known only at its readings, so a few of them are shown as dots.
    let points: Vec<_> = line.strokes.iter().flatten().collect();
    let is_sparse = unit == Unit::Bytes && points.len() <= 20;
    let dots = each(points.into_iter().filter(|_| is_sparse), |point| format!("M{}h0", place(point)));
    let class = if line.is_limit { "limit".into() } else { format!("n{}", line.node) };
    let dots = if is_sparse { format!("<path class=\"{class} dots\" d=\"{dots}\"/>") } else { dots };
    format!("<path class=\"{class}\" d=\"{strokes}\"/>{dots}")
}

fn amount(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Bytes => phrase::bytes(value as u64),
        Unit::Share => phrase::percent(value),
        Unit::PerSecond if 0.0 < value && value < 0.01 => "under 0.01/s".into(),
        Unit::PerSecond if value < 10.0 => format!("{}/s", (value * 100.0).round() / 100.0),
        Unit::PerSecond => format!("{}/s", phrase::count(value.round() as u64)),
    }
}

fn axis(ticks: &[String]) -> String {
    let labels = each(ticks.iter().enumerate(), |(index, tick)| {
        let x = index * 100 / (ticks.len() - 1).max(1);
        format!("<text x=\"{x}%\" y=\"14\">{}</text>", escape(tick))
    });
    format!("<svg class=\"axis\" height=\"20\">{labels}</svg>\n")
}
