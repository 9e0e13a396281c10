//! Recognises the replies of CONFIG GET, SLOWLOG GET and a subscription by their shape, with or without a prompt.

use std::collections::BTreeMap;

use super::items::Item;
use crate::evidence::{Actor, Span};
use crate::files::textual::setting;

#[derive(Default)]
pub struct Settings {
    named: Option<(&'static str, bool)>,
    /// The item before was the name of a secret, so this one is not to be read.
    secret: bool,
    /// It is in the form of `aws elasticache describe-cache-parameters`, where a name may have no value.
    labelled: bool,
    found: BTreeMap<String, String>,
}

impl Settings {
    pub fn absorb(&mut self, item: &Item) {
        let text = item.as_str().filter(|text| text.len() < 4096).unwrap_or("\0");
        let was_secret = std::mem::replace(&mut self.secret, text.ends_with("pass") || text.ends_with("auth"));
        match text {
            "ParameterName" => return self.labelled = true,
            "ParameterValue" => return self.labelled = false,
            _ => {}
        }
        let named = self.named.take().filter(|&(_, quoted)| quoted == item.quoted && !self.labelled);
        match named.and_then(|(name, _)| Some((name, setting::value(name, text)?))) {
            Some((name, value)) => _ = self.found.insert(name.into(), value),
            None if was_secret || item.depth > 1 || item.index.is_some_and(|index| index % 2 == 0) => {}
            None => {
                self.named =
                    setting::name(text).filter(|name| *name == text || text.contains("slave")).zip(Some(item.quoted))
            }
        }
    }

    pub fn forget_name(&mut self) {
        self.named = None;
    }

    pub fn take(&mut self) -> BTreeMap<String, String> {
        std::mem::take(self).found
    }
}

/// It holds values, so it has no `Debug`.
pub struct SlowEntry {
    pub when: Span,
    pub words: Vec<Vec<u8>>,
    pub by: Option<Actor>,
    pub line: u64,
}

/// An entry is an id, a time and a duration, then its words, then on servers since 4.0 a client's address and name.
#[derive(Default)]
pub struct SlowLog {
    open: Option<(Span, u64)>,
    items: Vec<Item>,
}

impl SlowLog {
    /// A server keeps 32 words; a raw value with line breaks in it looks like more.
    const MOST_ITEMS: usize = 200;

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn is_numbered(&self) -> bool {
        self.items.first().is_some_and(|item| item.index.is_some())
    }

    /// Returns the entry before, when another begins.
    pub fn absorb(&mut self, item: Item) -> Option<SlowEntry> {
        if !self.is_open() && item.integer().is_none() && self.items.len() < 3 {
            self.items.clear();
            return None;
        }
        let head = match &self.items[..] {
            [.., id, time, micros] if item.text.first().is_some_and(u8::is_ascii_alphabetic) => {
                let seconds = time.integer().filter(|seconds| (1_200_000_000..4_000_000_000).contains(seconds));
                id.integer().and(seconds).zip(micros.integer()).map(|head| (head, id.line))
            }
            _ => None,
        };
        let mut ended = None;
        if let Some(((seconds, micros), line)) = head {
            self.items.truncate(self.items.len() - 3);
            ended = self.close_at(self.client_at(true));
            // The time is that of the command's end.
            let end = Span::second(seconds);
            self.open = Some((Span::new(end.from.plus_ms(-(micros / 1000).clamp(0, 3_600_000)), end.to), line));
        } else if self.items.len() >= if self.is_open() { Self::MOST_ITEMS } else { 3 } {
            ended = self.close_keeping(2);
        }
        self.items.push(item);
        ended
    }

    fn close_keeping(&mut self, count: usize) -> Option<SlowEntry> {
        let kept = self.items.split_off(self.items.len() - count);
        let ended = self.close();
        self.items = kept;
        ended
    }

    /// Whether the open entry may have its client's address and name.
    pub fn is_complete(&self) -> bool {
        self.client_at(false).is_some_and(|at| at + 2 <= self.items.len())
    }

    /// Whether an item is of something else that follows the log. In raw output nearly anything may be a word.
    pub fn is_ended_by(&self, item: &Item) -> bool {
        let goes_on = match self.is_numbered() {
            true => item.integer().is_some() || item.depth > 1 || item.index.is_some_and(|index| index > 1),
            false => item.quoted || !item.text.starts_with(b"# "),
        };
        !goes_on && self.is_complete()
    }

    /// A word of the command may look like an address too, and the value after it must not pass for a client's name.
    fn client_at(&self, followed_by_an_entry: bool) -> Option<usize> {
        let is_address = |&at: &usize| {
            let parts = self.items[at].as_str().and_then(|text| text.rsplit_once(':'));
            parts.is_some_and(|(host, port)| host.contains(['.', ':', '?', '/']) && port.parse::<u16>().is_ok())
        };
        // A script's address may be empty.
        let is_client = |at: &usize| is_address(at) || self.items[*at].text.is_empty();
        let mut places = 1..self.items.len();
        match () {
            () if self.is_numbered() => places.rfind(|&at| self.items[at].index == Some(5)).filter(is_client),
            // A number at the end may be a field that a later version adds.
            () if followed_by_an_entry && self.items.last()?.integer().is_none() => {
                places.nth_back(1).filter(is_client)
            }
            () => places.rfind(is_address),
        }
    }

    pub fn close(&mut self) -> Option<SlowEntry> {
        self.close_at(self.client_at(false))
    }

    fn close_at(&mut self, client_at: Option<usize>) -> Option<SlowEntry> {
        let mut words: Vec<_> = self.items.drain(..).map(|item| item.text).collect();
        let (when, line) = self.open.take()?;
        let client = words.split_off(client_at.unwrap_or(words.len()));
        let said = |at: usize| {
            let text = std::str::from_utf8(client.get(at)?).ok()?;
            (!text.is_empty() && text != "?:0" && !text.contains(' ')).then(|| text.to_owned())
        };
        let by = said(0).map(|address| Actor { address: Some(address), name: said(1), ..Actor::default() });
        Some(SlowEntry { when, words, by, line })
    }
}

#[derive(Clone, PartialEq)]
pub struct Notification {
    pub db: u32,
    pub key: Vec<u8>,
    pub event: String,
}

#[derive(Default)]
pub struct Subscription {
    /// Items to go until the channel.
    channel_in: Option<u8>,
    /// The database, the rest of the channel's name, and whether that is a key.
    channel: Option<(u32, Vec<u8>, bool)>,
    /// The last notification from a key's channel. With both kinds on, the event's channel repeats it at once.
    unrepeated: Option<Notification>,
}

impl Subscription {
    pub fn is_in_a_message(&self) -> bool {
        self.channel_in.is_some() || self.channel.is_some()
    }

    pub fn absorb(&mut self, item: &Item) -> Option<Notification> {
        if let Some((db, name, names_key)) = self.channel.take() {
            let (key, event) = if names_key { (name, item.text.clone()) } else { (item.text.clone(), name) };
            let notification = Notification { db, key, event: String::from_utf8(event).ok()? };
            let before = std::mem::replace(&mut self.unrepeated, names_key.then(|| notification.clone()));
            return (names_key || before.as_ref() != Some(&notification)).then_some(notification);
        }
        match (self.channel_in.take(), item.text.as_slice()) {
            (Some(0), channel) => self.channel = Self::channel(channel),
            (Some(_), _) | (None, b"message") => self.channel_in = Some(0),
            (None, b"pmessage") => self.channel_in = Some(1),
            (None, _) => {}
        }
        None
    }

    fn channel(name: &[u8]) -> Option<(u32, Vec<u8>, bool)> {
        let of_key = name.strip_prefix(b"__keyspace@");
        let rest = of_key.or_else(|| name.strip_prefix(b"__keyevent@"))?;
        let (db, rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        Some((std::str::from_utf8(db).ok()?.parse().ok()?, rest.strip_prefix(b"__:")?.to_vec(), of_key.is_some()))
    }
}
