//! A run of keyspace events from one node, stored in columns so that it compresses well and scans fast.

use super::varint::{self, Cursor};
use crate::evidence::{Moment, Span};

/// Of pairs of a database and an event, so that each has a one-byte symbol.
pub const MOST_KINDS: usize = 256;
const FULL_BYTES: usize = 192 << 10;

/// An event's database and name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind<'a> {
    pub db: u32,
    pub name: &'a str,
}

#[derive(Default)]
pub struct BatchBuilder {
    kinds: Vec<(u32, String)>,
    /// The index of the first event that was received at each moment.
    ticks: Vec<(usize, Moment)>,
    symbols: Vec<u8>,
    lengths: Vec<u8>,
    keys: Vec<u8>,
    last_key_at: usize,
}

impl BatchBuilder {
    pub fn is_empty(&self) -> bool {
        self.symbols.is_empty()
    }

    /// Whether to finish the batch before this key's event. One command's events for a key stay together.
    #[inline]
    pub fn is_full_before(&self, key: &[u8]) -> bool {
        self.kinds.len() == MOST_KINDS
            || (self.keys.len() + self.symbols.len() >= FULL_BYTES
                && (self.keys[self.last_key_at..] != *key || self.keys.len() + self.symbols.len() >= 2 * FULL_BYTES))
    }

    /// The symbol that stands for a kind of event in this batch.
    pub fn symbol(&mut self, kind: Kind) -> u8 {
        let known = self.kinds.iter().position(|(db, name)| *db == kind.db && name == kind.name);
        known.unwrap_or_else(|| {
            self.kinds.push((kind.db, kind.name.to_owned()));
            self.kinds.len() - 1
        }) as u8
    }

    #[inline]
    pub fn push(&mut self, symbol: u8, key: &[u8], received: Moment) {
        if self.ticks.last().is_none_or(|(_, latest)| *latest < received) {
            self.ticks.push((self.symbols.len(), received));
        }
        self.symbols.push(symbol);
        varint::put(&mut self.lengths, key.len() as u64);
        self.last_key_at = self.keys.len();
        self.keys.extend_from_slice(key);
    }

    /// Encodes the events, which all happened at or after `from`, and starts afresh.
    pub fn finish(&mut self, from: Moment) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.keys.len() + 2 * self.lengths.len() + 256);
        varint::put_signed(&mut out, from.0);
        varint::put(&mut out, self.kinds.len() as u64);
        for (db, name) in self.kinds.drain(..) {
            varint::put(&mut out, db.into());
            varint::put_bytes(&mut out, name.as_bytes());
        }
        varint::put(&mut out, self.ticks.len() as u64);
        let mut previous = (0, from);
        for (index, received) in self.ticks.drain(..) {
            varint::put(&mut out, (index - previous.0) as u64);
            varint::put_signed(&mut out, received.ms_since(previous.1));
            previous = (index, received);
        }
        for column in [&mut self.symbols, &mut self.lengths, &mut self.keys] {
            varint::put_bytes(&mut out, column);
            column.clear();
        }
        self.last_key_at = 0;
        out
    }
}

pub struct Batch<'a> {
    from: Moment,
    kinds: Vec<Kind<'a>>,
    ticks: Vec<(usize, Moment)>,
    symbols: &'a [u8],
    lengths: &'a [u8],
    keys: &'a [u8],
}

/// One event of a batch.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub index: usize,
    pub symbol: u8,
    pub key: &'a [u8],
}

impl<'a> Batch<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut input = Cursor(bytes);
        let from = Moment(input.signed()?);
        let kinds: Vec<_> = (0..input.number()?)
            .map(|_| Some(Kind { db: input.number()?.try_into().ok()?, name: input.text()? }))
            .collect::<Option<_>>()?;
        let mut tick = (0_usize, from);
        let ticks = (0..input.number()?)
            .map(|_| {
                tick = (tick.0.checked_add(input.number()? as usize)?, tick.1.plus_ms(input.signed()?));
                Some(tick)
            })
            .collect::<Option<_>>()?;
        let (symbols, lengths, keys) = (input.bytes()?, input.bytes()?, input.bytes()?);
        let all_named = symbols.iter().copied().max().is_none_or(|highest| usize::from(highest) < kinds.len());
        all_named.then_some(Self { from, kinds, ticks, symbols, lengths, keys })
    }

    /// Indexed by symbol.
    pub fn kinds(&self) -> &[Kind<'a>] {
        &self.kinds
    }

    pub fn kind(&self, entry: Entry) -> Kind<'a> {
        self.kinds[usize::from(entry.symbol)]
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        let (mut lengths, mut keys) = (Cursor(self.lengths), self.keys);
        self.symbols.iter().enumerate().map_while(move |(index, &symbol)| {
            Some(Entry { index, symbol, key: keys.split_off(..lengths.number()? as usize)? })
        })
    }

    pub fn events(&self) -> u64 {
        self.symbols.len() as u64
    }

    /// The events of this name, in all databases.
    pub fn count(&self, name: &str) -> u64 {
        let symbols = self.kinds.iter().enumerate().filter(|(_, kind)| kind.name == name);
        symbols.map(|(symbol, _)| memchr::memchr_iter(symbol as u8, self.symbols).count() as u64).sum()
    }

    /// When the event at this index certainly happened.
    pub fn when(&self, index: usize) -> Span {
        let after = self.ticks.partition_point(|(first, _)| *first <= index);
        Span::new(self.from, self.ticks[..after].last().map_or(self.from, |(_, received)| self.from.max(*received)))
    }

    pub fn span(&self) -> Span {
        self.when(usize::MAX)
    }

    /// Whether one command could have sent both: they are adjacent, of two kinds and one key, and came in at once.
    pub fn together(&self, one: Entry, next: Entry) -> bool {
        // What piled up during a stall also comes in at once.
        const LONGEST_MS: i64 = 2000;
        one.symbol != next.symbol && one.key == next.key && self.kind(one).db == self.kind(next).db && {
            let when = self.when(one.index);
            when == self.when(next.index) && when.ms() <= LONGEST_MS
        }
    }
}
