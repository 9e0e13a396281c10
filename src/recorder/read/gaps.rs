//! Says in words what a node's recording did not see in the window.

use super::chronicle::Chronicle;
use crate::evidence::{Event, Happening, Moment, Question, Sees, Span};
use crate::phrase::{self, Calendar};
use crate::recorder::flags::{self, Flags};
use crate::zone::Zone;

const MOST_LISTED: usize = 5;
const MOST_REMARKS: usize = 100;
/// Beyond the interval, how far a live recording may trail the present before it counts as ended.
const TRAILING_MS: i64 = 1500;
/// How far a note of a gap's reason may lie outside the gap.
const REASON_SLACK_MS: i64 = 300;

/// Sentences for the report, and a remark for the timeline at each gap.
pub fn describe(chronicle: &Chronicle, question: &Question, now: Moment) -> (Vec<String>, Vec<Event>) {
    let outline = &chronicle.outline;
    let subject = format!("The recording of {}", phrase::printable(&outline.node.address));
    let ahead_ms = outline.samples.last().and_then(|sample| sample.reading().clock_ahead_ms).unwrap_or(0);
    let window = Span::new(question.window.from, question.window.to.min(now.plus_ms(ahead_ms)));
    let time = |moment| format!("{} UTC", Calendar { zone: Zone::UTC, day: window.to }.time(moment));
    let because = |hole: Span| {
        let near = Span::new(hole.from.plus_ms(-REASON_SLACK_MS), hole.to.plus_ms(REASON_SLACK_MS));
        let noted = outline.gaps.iter().find(|(at, _)| hole.contains(*at));
        noted.or(outline.gaps.iter().find(|(at, _)| near.contains(*at))).map(|(_, why)| phrase::printable(why))
    };

    let mut sentences: Vec<_> = chronicle
        .damaged
        .iter()
        .map(|path| format!("The segment {} is damaged, and was read only up to the damage.", path.display()))
        .collect();
    for pattern in &chronicle.hiding_patterns {
        sentences.push(format!("{subject} holds only keys that match {pattern}."));
    }
    for (key, moment) in chronicle.unread_before.iter().filter(|(_, moment)| window.contains(*moment)).take(MOST_LISTED)
    {
        sentences.push(format!("{subject} has so many events for {key} that none before {} was read.", time(*moment)));
    }
    let (Some(first), Some(last)) = (outline.coverage.first(), outline.coverage.last()) else {
        if chronicle.hiding_patterns.is_empty() && !outline.node.address.is_empty() {
            let why = outline.gaps.first().map_or(String::new(), |(_, why)| format!(": {}", phrase::printable(why)));
            sentences.push(format!("{subject} covers none of the window{why}."));
        }
        return (sentences, Vec::new());
    };

    if window.from.bounded().is_some_and(|from| from < first.span.from) {
        sentences.push(format!("{subject} covers nothing before {}.", time(first.span.from)));
    }
    let holes: Vec<_> = outline
        .coverage
        .windows(2)
        .map(|pair| Span::new(pair[0].span.to, pair[1].span.from))
        .filter(|hole| hole.ms() > 0 && hole.overlaps(window))
        .map(|hole| (hole, because(hole).unwrap_or("the recorder was not running, or its files are missing".into())))
        .collect();
    let unlisted = holes.len().saturating_sub(MOST_LISTED);
    if unlisted > 0 {
        sentences
            .push(format!("{subject} has {} besides those listed.", phrase::counted(unlisted as u64, "earlier gap")));
    }
    for (hole, why) in &holes[unlisted..] {
        sentences.push(format!(
            "{subject} has a gap of {} from {}: {why}.",
            phrase::duration(hole.ms()),
            time(hole.from)
        ));
    }
    let tail = Span::new(last.span.to, window.to);
    let stopped = outline.gaps.iter().find(|(at, _)| *at >= tail.from).map(|(_, why)| phrase::printable(why));
    if tail.ms() > if stopped.is_some() { 0 } else { outline.node.interval_ms.saturating_add(TRAILING_MS) } {
        let why = stopped.map_or(String::new(), |why| format!(": {why}"));
        sentences.push(format!("{subject} covers nothing after {}{why}.", time(tail.from)));
    }

    let inside: Vec<_> = outline.coverage.iter().filter(|coverage| coverage.span.overlaps(window)).collect();
    let throughout = inside.iter().fold(Sees::ALL, |sees, coverage| flags::common(sees, coverage.sees));
    if let Some(unseen) = flags::unseen(throughout) {
        let partial: Vec<_> = inside.iter().filter(|coverage| !flags::sees_every_event(coverage.sees)).collect();
        let span = partial.iter().map(|coverage| coverage.span).reduce(Span::hull).unwrap_or(window);
        let in_doubt = partial.iter().filter(|coverage| coverage.sees == Sees::default());
        let noted = in_doubt.flat_map(|part| outline.gaps.iter().find(|(at, _)| *at == part.span.from)).next();
        let why = noted.map_or_else(|| why_partial(chronicle, span), |(_, why)| phrase::printable(why).into());
        let when = if partial.len() == inside.len() {
            String::new()
        } else {
            format!(" at times between {} and {}", time(span.from), time(span.to))
        };
        sentences.push(format!("{subject} may not have seen {unseen}{when}: {why}."));
    }
    let remark = |(hole, why)| Event::new(hole, Happening::Remark { text: format!("gap in the recording: {why}") });
    (sentences, holes.into_iter().rev().take(MOST_REMARKS).map(remark).collect())
}

/// Why some classes of event were not seen in a span.
fn why_partial(chronicle: &Chronicle, span: Span) -> String {
    let samples = chronicle.outline.samples.iter().filter(|sample| span.contains(sample.at));
    let is_whole = |flags: &Flags| ['K', 'E'].into_iter().any(|family| flags::sees_every_event(flags.sees(family)));
    match samples.map(|sample| Flags::of(&sample.reading())).find(|flags| !flags.as_ref().is_some_and(is_whole)) {
        Some(Some(Flags(letters))) => format!("{} was \"{}\"", flags::SETTING, phrase::printable(&letters)),
        Some(None) => format!("{} could not be read, so their absence proves nothing", flags::SETTING),
        None => "only removals were recorded".into(),
    }
}
