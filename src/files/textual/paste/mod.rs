//! What people paste from redis-cli: INFO, a transcript, CONFIG GET, SLOWLOG, MONITOR and keyspace notifications.

mod commands;
mod fields;
mod info;
mod items;
mod lists;
mod monitor;
mod notified;
mod prompt;
mod story;
mod transcript;

use std::borrow::Cow;
use std::collections::HashSet;

pub use items::Items;
pub use lists::Settings;

use self::commands::Command;
use self::info::{Asked, Info};
use self::items::Item;
use self::lists::{SlowEntry, SlowLog, Subscription};
use self::monitor::Monitored;
use self::notified::Notified;
use self::prompt::Prompt;
use self::story::{Record, Scene, Story};
use self::transcript::Transcript;
use super::kept::MOST_RECORDS;
use super::{Context, lines, words};
use crate::evidence::{Change, Event, Happening, Key, Source};
use crate::files::wanted::Wanted;

pub struct Paste<'a> {
    context: &'a Context<'a>,
    wanted: Wanted<'a>,
    story: Story,
    scene: Scene,
    recognised: bool,
    /// Nothing has been left open since the last interruption.
    idle: bool,
    transcript: Transcript,
    info: Info,
    settings: Settings,
    slow_log: SlowLog,
    /// The events of each entry, newest first as the server lists them.
    slow_events: Vec<Vec<Event>>,
    subscription: Subscription,
    notified: Notified<'a>,
    /// Keys that MONITOR has shown being written, and not since removed.
    written: HashSet<(Key, Option<u32>)>,
}

impl<'a> Paste<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self {
            context,
            wanted: Wanted::new(&context.question.keys),
            story: Story::new(context.question.window),
            scene: Scene::default(),
            recognised: false,
            idle: true,
            transcript: Transcript::default(),
            info: Info::default(),
            settings: Settings::default(),
            slow_log: SlowLog::default(),
            slow_events: Vec::new(),
            subscription: Subscription::default(),
            notified: Notified::new(context),
            written: HashSet::new(),
        }
    }

    /// Takes a line that is certainly a command or a reply.
    pub fn claims(&mut self, line: &str, number: u64) -> bool {
        let exact = lines::bare(line);
        let text = words::straightened(exact);
        let with_straight_quotes = || if text.len() == exact.len() { None } else { monitor::parse(&text) };
        if let Some(monitored) = monitor::parse(exact).or_else(with_straight_quotes) {
            self.monitored(monitored, number);
        } else if let Some(prompt) = prompt::parse(line) {
            self.prompt(prompt, number);
        } else if self.transcript.absorb(&text, &self.wanted, &mut self.scene, &mut self.story) {
        } else if items::numbered(exact).is_some() || self.subscription.is_in_a_message() {
            self.absorb(line, number);
        } else {
            return false;
        }
        self.idle = false;
        true
    }

    /// Takes any other line that is not a log's.
    pub fn absorb(&mut self, line: &str, number: u64) {
        self.idle = false;
        let text = lines::bare(line);
        let is_numbered = items::numbered(text).is_some();
        let holds_values =
            self.subscription.is_in_a_message() || (self.slow_log.is_open() && !self.slow_log.is_complete());
        let is_info = !holds_values && (!is_numbered || text.contains("# Server\\")) && self.info.absorb(line, number);
        let is_length = text.strip_prefix(['$', '*']).is_some_and(|length| length.parse::<u64>().is_ok());
        if !is_info && !text.is_empty() && !is_length {
            self.info.close();
            self.collect_readings();
            self.scene.session += u64::from(!is_numbered);
        }
        self.collect_readings();
        let text = if text.contains('"') { text.into() } else { words::straightened(text) };
        Items::of(&text, number).for_each(|item| self.item(item));
    }

    /// A line of something else has come.
    pub fn interrupt(&mut self) {
        if !std::mem::replace(&mut self.idle, true) {
            self.info.close();
            self.close_replies();
            self.scene.session += 1;
        }
    }

    fn prompt(&mut self, Prompt { address, db, words, filtered }: Prompt, number: u64) {
        let [verb, subcommand] =
            [0, 1].map(|index| words.get(index).map(|word| words::lower(word)).unwrap_or_default());
        let is_info = verb == "info";
        let asked = match () {
            () if filtered => Asked::ThroughAFilter,
            () if is_info => Asked::AtAPrompt,
            () => Asked::Unseen,
        };
        self.info.prompt(asked, is_info && address == self.scene.address);
        self.close_replies();
        self.scene.address = address;
        let known_by_shape = matches!(verb.as_str(), "info" | "monitor" | "psubscribe" | "subscribe")
            || (matches!(verb.as_str(), "config" | "slowlog" | "commandlog") && subcommand == "get");
        let db = db.or(self.transcript.selected).unwrap_or(self.context.question.db);
        self.transcript.expect((!known_by_shape && !filtered).then_some(words), db, number);
    }

    fn monitored(&mut self, monitored: Monitored<'_>, number: u64) {
        let Monitored { when, db, .. } = monitored;
        self.recognised |= db.is_some() || when.from.bounded().is_some();
        if !monitored.bears_on(&self.wanted) {
            return;
        }
        let (by, words) = (monitored.by(), monitored.words.into_iter().map(Cow::into_owned).collect::<Vec<_>>());
        let command = Command { words: &words, db, when, wanted: &self.wanted };
        let mut happenings = command.sent();
        if let (Some(key), Some(Some(ttl))) = (command.key(1), command.ttl_change()) {
            // MONITOR shows no reply, so only the write before says that there was a key to change.
            happenings.push(match self.written.contains(&(key.clone(), db)) && words.len() < 4 {
                true => Happening::Key { key, db, change: Change::TtlSet(ttl) },
                false => Happening::Remark { text: format!("{} was sent for {key}", command.verb().to_uppercase()) },
            });
        }
        self.recognised |= !happenings.is_empty();
        for what in happenings {
            match &what {
                Happening::Key { key, change: Change::Written { .. }, .. } => {
                    _ = self.written.insert((key.clone(), db))
                }
                Happening::Key { key, change: Change::Targeted { .. }, .. } => {
                    _ = self.written.remove(&(key.clone(), db))
                }
                Happening::Flush { .. } | Happening::Swap { .. } => self.written.clear(),
                _ => {}
            }
            let event = Event { when, what, place: Some(format!("line {number}")), by: by.clone().map(Box::new) };
            self.story.add(&self.scene, Record::Event(event), false);
        }
    }

    fn item(&mut self, item: Item) {
        let was_in_a_message = self.subscription.is_in_a_message();
        if let Some(notification) = self.subscription.absorb(&item) {
            self.recognised = true;
            for event in self.notified.absorb(notification, item.line, &self.wanted) {
                self.story.add(&self.scene, Record::Event(event), false);
            }
        }
        // Markdown puts blank lines between the items of a numbered list, and in a raw list they are items.
        if was_in_a_message || (item.text.is_empty() && !item.quoted && self.slow_log.is_numbered()) {
            return;
        }
        if self.slow_log.is_ended_by(&item) {
            let last = self.slow_log.close();
            self.slow_entry(last);
        }
        if self.slow_log.is_open() {
            self.settings.forget_name();
        } else {
            self.settings.absorb(&item);
        }
        let before = self.slow_log.absorb(item);
        self.slow_entry(before);
    }

    fn slow_entry(&mut self, entry: Option<SlowEntry>) {
        let Some(SlowEntry { when, words, by, line }) = entry else { return };
        self.recognised = true;
        let event = |what| Event { when, what, place: Some(format!("line {line}")), by: by.clone().map(Box::new) };
        let happenings = Command { words: &words, db: None, when, wanted: &self.wanted }.sent();
        self.slow_events.extend((!happenings.is_empty()).then(|| happenings.into_iter().map(event).collect()));
        if self.slow_events.len() >= MOST_RECORDS {
            self.collect_slow_events();
        }
    }

    fn collect_slow_events(&mut self) {
        for event in self.slow_events.drain(..).rev().flatten() {
            self.story.add(&self.scene, Record::Event(event), false);
        }
    }

    fn collect_readings(&mut self) {
        for pasted in self.info.finished.drain(..) {
            self.recognised = true;
            self.story.add_reading(&self.scene, pasted);
        }
    }

    fn close_replies(&mut self) {
        self.collect_readings();
        let last = self.slow_log.close();
        self.slow_entry(last);
        self.collect_slow_events();
        self.subscription = Subscription::default();
        let settings = self.settings.take();
        if !settings.is_empty() {
            self.recognised = true;
            self.story.add(&self.scene, Record::Settings(settings), false);
        }
    }

    /// Whether the text was a paste.
    pub fn finish(mut self, source: &mut Source) -> bool {
        self.interrupt();
        self.notified
            .finish(&self.wanted)
            .into_iter()
            .for_each(|event| self.story.add(&self.scene, Record::Event(event), false));
        self.story.finish(source, self.context);
        self.recognised || self.transcript.recognised
    }
}
