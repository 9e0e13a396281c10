//! Shorthand for driving the engine in tests.

use keycase::engine::{Engine, NodeId, profile};
use keycase::evidence::{Finding, Key, Moment};
use keycase::live::link::Reply;

pub const START: Moment = Moment(1_800_000_000_000);

pub fn engine(name: &str, settings: &[(&str, &str)]) -> (Engine, NodeId) {
    let mut engine = Engine::new(1, START);
    let node = engine.add_node(profile(name).unwrap(), settings).unwrap();
    (engine, node)
}

pub trait Shorthand {
    fn line(&mut self, node: NodeId, line: &str) -> Reply;
    fn finding(&self, node: NodeId, key: &str) -> Finding;
    fn number(&self, node: NodeId, field: &str) -> u64;
    fn text(&self, node: NodeId, field: &str) -> String;
    fn event_names(&mut self, node: NodeId) -> Vec<&'static str>;

    fn lines(&mut self, node: NodeId, lines: &[&str]) {
        lines.iter().for_each(|line| assert_eq!(self.line(node, line).error(), None));
    }

    fn has(&self, node: NodeId, key: &str) -> bool {
        matches!(self.finding(node, key), Finding::Present(_))
    }
}

impl Shorthand for Engine {
    fn line(&mut self, node: NodeId, line: &str) -> Reply {
        self.send(node, line.split(' '))
    }

    fn finding(&self, node: NodeId, key: &str) -> Finding {
        self.look(node, 0, &Key::from(key))
    }

    fn number(&self, node: NodeId, field: &str) -> u64 {
        self.reading(node).number(field).expect(field)
    }

    fn text(&self, node: NodeId, field: &str) -> String {
        self.reading(node).text(field).expect(field).to_owned()
    }

    fn event_names(&mut self, node: NodeId) -> Vec<&'static str> {
        self.take_events(node).into_iter().map(|event| event.name).collect()
    }
}
