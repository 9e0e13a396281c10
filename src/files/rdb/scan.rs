//! One pass over an RDB file, keeping what bears on the question.

use std::collections::BTreeMap;

use super::value::{self, Shape};
use crate::evidence::{DbSize, Flavour, Held, Moment, Question, Ttl, Version};
use crate::files::glob;
use crate::files::input::{Fault, Input, Step, Stop};
use crate::files::wanted::Wanted;

/// Longer names are not tried against a pattern.
const MOST_PATTERN_NAME_BYTES: u64 = 1 << 20;
const MOST_AUX_BYTES: u64 = 64;
/// More than this is damage, which must not cost memory.
const MOST_DATABASES: usize = 1 << 16;

/// The codes of records that are no keys.
mod opcode {
    /// Redis: what modules attach to the next key. Valkey: the slots that it was importing.
    pub const KEY_METADATA_OR_SLOT_IMPORT: u8 = 0xf3;
    pub const SLOT_SIZES: u8 = 0xf4;
    pub const FUNCTIONS: u8 = 0xf5;
    pub const MODULE_DATA: u8 = 0xf7;
    pub const IDLE_SECONDS: u8 = 0xf8;
    pub const FREQUENCY: u8 = 0xf9;
    pub const AUX: u8 = 0xfa;
    pub const TABLE_SIZES: u8 = 0xfb;
    pub const DEADLINE_MS: u8 = 0xfc;
    pub const DEADLINE_SECONDS: u8 = 0xfd;
    pub const SELECT: u8 = 0xfe;
    pub const END: u8 = 0xff;
}

#[derive(Default)]
pub struct Dump {
    pub saved_seconds: Option<i64>,
    pub version: Option<Version>,
    pub replication_id: Option<String>,
    pub offset: Option<u64>,
    /// It says that it is the head of an AOF.
    pub preamble: bool,
    pub has_checksum: bool,
    /// By database and number of the key.
    pub found: BTreeMap<(u32, usize), Found>,
    pub sizes: BTreeMap<u32, DbSize>,
    /// Keys of the asked database that match the question's pattern.
    pub matched: u64,
    pub fault: Option<Fault>,
}

pub struct Found {
    pub byte: u64,
    pub held: Held,
    pub shape: Shape,
}

/// The flavour, and the version of the format.
pub fn format(head: &[u8]) -> Option<(Flavour, u32)> {
    let magic = head.get(..9)?;
    let valkey = magic.strip_prefix(b"VALKEY").map(|digits| (Flavour::Valkey, digits));
    let (flavour, digits) = valkey.or(magic.strip_prefix(b"REDIS").map(|digits| (Flavour::Redis, digits)))?;
    Some((flavour, str::from_utf8(digits).ok()?.parse().ok()?))
}

pub fn scan(input: &mut Input<'_>, wanted: &Wanted<'_>, question: &Question) -> Dump {
    let pattern = question.pattern.as_ref().filter(|_| question.keys.is_empty()).map(|pattern| pattern.0.as_slice());
    let mut scanner = Scanner {
        wanted,
        pattern,
        asked_db: question.db,
        dump: Dump::default(),
        db: 0,
        size: DbSize::default(),
        began: 0,
        name: Vec::new(),
    };
    if let Err(stop) = scanner.run(input) {
        scanner.dump.fault = Some(input.fault(stop, scanner.began));
    }
    scanner.dump
}

struct Scanner<'a> {
    wanted: &'a Wanted<'a>,
    pattern: Option<&'a [u8]>,
    asked_db: u32,
    dump: Dump,
    db: u32,
    size: DbSize,
    /// Where the record being read began.
    began: u64,
    name: Vec<u8>,
}

/// What stands before a key.
#[derive(Clone, Copy, Default)]
struct Prelude {
    deadline: Option<Moment>,
    idle_seconds: Option<u64>,
    frequency: Option<u8>,
}

impl Scanner<'_> {
    fn run(&mut self, input: &mut Input<'_>) -> Step {
        let (flavour, format) = format(&input.array::<9>()?).ok_or(Stop::Malformed)?;
        'records: loop {
            self.began = input.position();
            let mut prelude = Prelude::default();
            loop {
                match input.byte()? {
                    code if value::is_known(code, flavour) => break self.key(input, code, flavour, prelude)?,
                    opcode::DEADLINE_MS => prelude.deadline = Some(Moment(input.time_ms()?)),
                    opcode::DEADLINE_SECONDS => {
                        prelude.deadline = Some(Moment::from_seconds(i32::from_le_bytes(input.array()?).into()))
                    }
                    opcode::IDLE_SECONDS => prelude.idle_seconds = Some(input.length()?),
                    opcode::FREQUENCY => prelude.frequency = Some(input.byte()?),
                    opcode::KEY_METADATA_OR_SLOT_IMPORT if flavour == Flavour::Redis => {
                        input.each(|class| class.skip(4).and_then(|()| value::module_data(class)))?;
                    }
                    opcode::END => break 'records,
                    code => break self.other_record(input, code)?,
                }
            }
        }
        self.select(0)?;
        self.verify(input, format)
    }

    fn verify(&mut self, input: &mut Input<'_>, format: u32) -> Step {
        let computed = input.end_checksum();
        // There is none before version 5, and `rdbchecksum no` writes zero.
        let stored = if format < 5 { 0 } else { u64::from_le_bytes(input.array()?) };
        self.dump.has_checksum = stored != 0;
        if self.dump.has_checksum && computed != Some(stored) {
            self.began = 0;
            return Err(Stop::WrongChecksum);
        }
        // Damage can look like an end without a checksum, but then the file goes on, and not as an AOF.
        if !self.dump.has_checksum && input.peek().is_ok_and(|next| !matches!(next, b'*' | b'#')) {
            return Err(Stop::Malformed);
        }
        Ok(())
    }

    #[inline(always)]
    fn key(&mut self, input: &mut Input<'_>, code: u8, flavour: Flavour, prelude: Prelude) -> Step {
        self.size.keys += 1;
        self.size.with_ttl += u64::from(prelude.deadline.is_some());
        let wanted = self.wanted;
        if let Some(pattern) = self.pattern {
            let (worth, look) =
                (|bytes, _: &_| bytes <= MOST_PATTERN_NAME_BYTES, |name: &_| Some(glob::matches(pattern, name)));
            let matches = input.look_at_string(&mut self.name, worth, look)? == Some(true);
            self.dump.matched += u64::from(matches && self.db == self.asked_db);
        } else if let Some(number) = input.look_at_string(
            &mut self.name,
            |bytes, beginning| wanted.may_be(bytes, beginning),
            |name| wanted.find(name),
        )? {
            return self.asked_key(input, number, code, flavour, prelude);
        }
        value::pass::<false>(input, code, flavour, &mut Shape::default())
    }

    #[cold]
    fn asked_key(&mut self, input: &mut Input<'_>, number: usize, code: u8, flavour: Flavour, before: Prelude) -> Step {
        let mut shape = Shape::default();
        value::pass::<true>(input, code, flavour, &mut shape)?;
        let held = Held {
            type_name: shape.type_name(code),
            bytes: None,
            ttl: before.deadline.map_or(Ttl::None, Ttl::Until),
            idle_ms: before.idle_seconds.and_then(|seconds| i64::try_from(seconds).ok()?.checked_mul(1000)),
            frequency: before.frequency,
            fields_deadline: shape.fields_deadline(),
        };
        self.dump.found.insert((self.db, number), Found { byte: self.began, held, shape });
        Ok(())
    }

    #[cold]
    fn other_record(&mut self, input: &mut Input<'_>, code: u8) -> Step {
        match code {
            opcode::SELECT => self.select(input.length()?.try_into().or(Err(Stop::Malformed))?),
            opcode::TABLE_SIZES => input.skip_lengths(2),
            opcode::AUX => self.aux(input),
            // It follows the module's id and when it is to be loaded.
            opcode::MODULE_DATA => input.skip_lengths(3).and_then(|()| value::module_data(input)),
            opcode::FUNCTIONS => input.skip_string(),
            opcode::SLOT_SIZES => input.skip_lengths(3),
            opcode::KEY_METADATA_OR_SLOT_IMPORT => {
                input.skip_string().and_then(|()| input.each(|range| range.skip_lengths(2))).map(drop)
            }
            _ => Err(Stop::UnknownType(code)),
        }
    }

    fn select(&mut self, db: u32) -> Step {
        let counted = std::mem::take(&mut self.size);
        if counted.keys > 0 {
            let size = self.dump.sizes.entry(self.db).or_default();
            size.keys += counted.keys;
            size.with_ttl += counted.with_ttl;
        }
        self.db = db;
        if self.dump.sizes.len() > MOST_DATABASES { Err(Stop::Malformed) } else { Ok(()) }
    }

    fn aux(&mut self, input: &mut Input<'_>) -> Step {
        let (short, mut content) = (|length| length <= MOST_AUX_BYTES, Vec::new());
        let read = [input.string_if(&mut self.name, short)?, input.string_if(&mut content, short)?];
        let (dump, Ok(content), [true, true]) = (&mut self.dump, str::from_utf8(&content), read) else { return Ok(()) };
        match self.name.as_slice() {
            b"redis-ver" => dump.version = dump.version.or(Version::parse(Flavour::Redis, content)),
            b"valkey-ver" => dump.version = Version::parse(Flavour::Valkey, content),
            b"ctime" => {
                dump.saved_seconds = content.parse().ok().filter(|&at| Moment::from_seconds(at).bounded().is_some());
            }
            b"repl-id" if content.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
                dump.replication_id = Some(content.to_owned()).filter(|id| id.bytes().any(|digit| digit != b'0'));
            }
            b"repl-offset" => dump.offset = content.parse().ok(),
            b"aof-preamble" => dump.preamble = content == "1",
            _ => {}
        }
        Ok(())
    }
}
