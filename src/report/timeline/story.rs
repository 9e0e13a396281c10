//! Gathers the lines of every node and source, and puts them in one order.

use std::collections::{HashMap, HashSet};
use std::ptr;

use super::order::{Looks, Position, moments};
use super::wording::Wording;
use super::{Line, is_persistence, readings};
use crate::evidence::{Key, Loaded, OriginKind, Reading, Trace};
use crate::facts::node::{Node, Piece};
use crate::facts::{Inquiry, Scene};
use crate::phrase::{self, Calendar};

pub(super) fn tell(scene: &Scene<'_>, inquiry: &Inquiry, calendar: Calendar) -> Vec<Line> {
    let wording = Wording(calendar);
    let asked: HashSet<&Key> = inquiry.question.keys.iter().collect();
    let mut placed: Vec<(Position, Line)> = Vec::new();
    // Evidence that is taken on trust can be given to several nodes.
    let mut told: HashSet<*const Trace> = HashSet::new();
    for (index, node) in scene.nodes.iter().enumerate() {
        let name = (scene.nodes.len() > 1).then(|| name(node, index));
        let looks_at = Looks::on(node);
        let mut add = |piece: Piece<'_>, mut lines: Vec<Line>, live_look: bool| {
            lines.retain(|line| line.key.as_ref().is_none_or(|key| asked.contains(key)));
            let (origin, node) = (&piece.source.origin.name, name.as_ref().filter(|_| !piece.assumed));
            for (at, line) in moments(&lines, &looks_at).into_iter().zip(lines) {
                placed.push((Position { live_look, at }, Line { origin: origin.clone(), node: node.cloned(), ..line }));
            }
        };
        for (piece, line) in between_readings(node, inquiry, wording) {
            add(piece, vec![line], false);
        }
        for &piece in node.pieces.iter().filter(|piece| told.insert(piece.trace)) {
            let mut events: Vec<_> = piece.trace.events.iter().map(|event| wording.event(event)).collect();
            let looks = looks(piece, wording);
            if is_persistence(piece.kind()) {
                // After the line that says when the file or its history begins comes what it held then.
                events.splice(events.len().min(1)..events.len().min(1), looks);
            } else {
                add(piece, looks, piece.kind() == OriginKind::Live);
            }
            // A slow log and a latency history are each in order, but not together.
            if matches!(piece.kind(), OriginKind::Live | OriginKind::State | OriginKind::Snapshot) {
                events.sort_by_key(|line| line.from_ms);
            }
            add(piece, events, false);
        }
    }
    let seen = inquiry.seen.map(|when| ("--seen", Line::new("seen", "you saw it, or it was written").at(when)));
    let notes = inquiry.notes.iter().map(|(when, text)| ("--note", Line::new("note", text).at(*when)));
    for (option, line) in seen.into_iter().chain(notes) {
        placed.push((Position { live_look: false, at: line.when().from }, Line { origin: option.into(), ..line }));
    }
    placed.sort_by_key(|(position, _)| *position);
    placed.into_iter().map(|(_, line)| line).collect()
}

fn name(node: &Node<'_>, index: usize) -> String {
    let identities = || node.pieces.iter().map(|piece| &piece.trace.identity);
    let port = identities().find_map(|identity| Some(format!("port {}", identity.port?)));
    node.address().map(String::from).or(port).unwrap_or_else(|| format!("node {}", index + 1))
}

fn looks(piece: Piece<'_>, wording: Wording) -> Vec<Line> {
    let Trace { looks, search, census, .. } = piece.trace;
    let looks = looks.iter().map(|look| wording.look(look, piece.kind()));
    let copies = search.iter().flat_map(|search| search.copies.iter().map(|copy| wording.copy(copy, search.when)));
    let census = census.iter().map(|census| {
        let share = if census.scanned < 1.0 {
            format!(", in {} of the names", phrase::percent(census.scanned))
        } else {
            "".into()
        };
        let text = format!("{} matching {}{share}", phrase::counted(census.matched, "key"), census.pattern);
        Line { db: Some(census.db), count: Some(census.matched), ..Line::new("census", text).at(census.when) }
    });
    looks.chain(copies).chain(census).collect()
}

/// Starts that no log tells of, and what changed from one reading to the next.
fn between_readings<'e>(node: &Node<'e>, inquiry: &Inquiry, wording: Wording) -> Vec<(Piece<'e>, Line)> {
    let of_piece = |&piece: &Piece<'e>| piece.trace.readings.iter().map(move |reading| (ptr::from_ref(reading), piece));
    let sources: HashMap<*const Reading, Piece<'e>> = node.pieces.iter().flat_map(of_piece).collect();
    let starts = node.runs.iter().filter(|run| run.loaded.is_none()).filter_map(|run| {
        Some((run.readings?.0, Line::new("started", wording.started(&Loaded::Unknown)).at(run.start)))
    });
    let changes = node.series.iter().flat_map(|series| readings::lines(series, inquiry.question.window, wording.0));
    starts.chain(changes).filter_map(|(reading, line)| Some((*sources.get(&ptr::from_ref(reading))?, line))).collect()
}
