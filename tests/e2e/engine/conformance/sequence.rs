//! Seeded random commands whose outcome does not depend on how fast they run.
//!
//! A deadline is either days away, already past, or brief. Brief ones are set last in a round, each on a key of its
//! own, and the next round begins when they have passed.

use std::collections::HashSet;

use fastrand::Rng;

pub const BRIEF_MS: i64 = 12;
/// No two distant deadlines are closer than this, unless they are equal.
pub const SPACING_SECONDS: i64 = 1000;

pub type Words = Vec<String>;

/// `a|b` is a choice, which may be empty; `+` joins words within one; `$x` is filled in by [`Sequence::fill`].
const TEMPLATES: &[(u32, &str)] = &[
    (6, "SET $s $v"),
    (8, "SET $s $v ||NX|XX ||GET |KEEPTTL|EX+$ex|PX+$px|EXAT+$exat|PXAT+$pxat|PXAT+1000|EXAT+1"),
    (1, "SET $s $v NX+XX|EX+0|PX+-5|EX+soon|EX|KEEPTTL+EX+9|EX+9+PX+9|LATER"),
    (2, "SETEX $s $ex|$ex|0 $v"),
    (1, "PSETEX $s $px $v"),
    (3, "SETNX|GETSET|APPEND $s $v"),
    (1, "MSET $s $v $s $v"),
    (4, "GET|GET|STRLEN|GETDEL $s"),
    (1, "MGET $s $s $k"),
    (3, "GETEX $s |PERSIST|EX+$ex|PX+$px|EXAT+$exat|PXAT+$pxat|PXAT+1000"),
    (2, "INCR|DECR $s"),
    (1, "INCRBY|DECRBY $s $v"),
    (3, "EXPIRE $k $ex|$ex|$ex|0|-1 |||NX|XX|GT|LT|XX+GT|NX+LT|GT+LT"),
    (2, "PEXPIRE $k $px|$px|$px|0 |||NX|XX|GT|LT"),
    (2, "EXPIREAT $k $exat|$exat|$exat|3600 |||NX|XX|GT|LT"),
    (2, "PEXPIREAT $k $pxat|$pxat|$pxat|1 |||NX|XX|GT|LT"),
    (2, "PERSIST $k"),
    (6, "TTL|PTTL|EXPIRETIME|PEXPIRETIME|TYPE $k"),
    (2, "EXISTS|TOUCH $k |$k"),
    (2, "MEMORY USAGE $k"),
    (1, "OBJECT IDLETIME $k"),
    (3, "DEL|UNLINK $k ||$k"),
    (2, "RENAME|RENAMENX $k $k"),
    (2, "COPY $k $k ||DB+$db |REPLACE"),
    (1, "MOVE $k $db"),
    (2, "$rare"),
    (8, "HSET $h $m $v |$m+$v"),
    (3, "HDEL $h $m |$m"),
    (4, "HGET|HGET|HEXISTS $h $m"),
    (2, "HLEN|HGETALL $h"),
    (1, "HINCRBY $h $m 2"),
    (2, "HEXPIRE $h $ex|$ex|0 |||NX|XX|GT|LT $fields"),
    (1, "HPEXPIRE $h $px|$px|0 |||NX|XX|GT|LT $fields"),
    (1, "HEXPIREAT $h $exat|$exat|1 |||NX|XX|GT|LT $fields"),
    (1, "HPEXPIREAT $h $pxat|$pxat|1 |||NX|XX|GT|LT $fields"),
    (3, "HPERSIST|HPERSIST|HTTL|HPTTL|HEXPIRETIME|HPEXPIRETIME $h $fields"),
    (4, "LPUSH|RPUSH $l $m |$m"),
    (3, "LPOP|RPOP $l ||1|3"),
    (2, "LTRIM|LRANGE $l $i $i"),
    (1, "LREM $l $i $m"),
    (1, "LMOVE $l $l LEFT|RIGHT LEFT|RIGHT"),
    (1, "RPOPLPUSH $l $l"),
    (1, "LLEN $l"),
    (4, "SADD $t $m |$m"),
    (2, "SREM $t $m |$m"),
    (2, "SMOVE $t $t $m"),
    (1, "SPOP $t 0|9|9"),
    (1, "SINTERSTORE|SUNIONSTORE|SDIFFSTORE $k $t $t"),
    (1, "SCARD|SMEMBERS $t"),
    (1, "SISMEMBER $t $m"),
    (4, "ZADD $z |||NX|XX|GT|LT|NX+GT |CH $i $m |1.5+$m"),
    (2, "ZREM $z $m |$m"),
    (1, "ZPOPMIN|ZPOPMAX $z |2"),
    (1, "ZREMRANGEBYSCORE $z -inf|0|(0 1|(1|inf"),
    (1, "ZRANGE $z $i $i |WITHSCORES"),
    (1, "ZSCORE $z $m"),
    (1, "ZCARD $z"),
];

const RARE: &str = "SELECT+$db|SELECT+0|SELECT+0|SELECT+0|SELECT+16|SWAPDB+$db+$db|FLUSHDB|FLUSHALL|DBSIZE|KEYS+*0|\
                    GET|EXEC|DISCARD";
pub const DATABASES: u32 = 3;
pub const KEYS: &[&str] = &["s0", "s1", "s2", "h0", "h1", "h2", "l0", "l1", "t0", "t1", "z0", "z1"];

pub struct Sequence {
    pub random: Rng,
    start_seconds: i64,
    used_offsets: HashSet<i64>,
}

impl Sequence {
    pub fn new(seed: u64, start_seconds: i64) -> Self {
        Self { random: Rng::with_seed(seed), start_seconds, used_offsets: HashSet::new() }
    }

    /// One command, or a transaction.
    pub fn step(&mut self) -> Vec<Words> {
        if self.random.u8(..15) > 0 {
            return vec![self.command()];
        }
        let mut commands = vec![self.expand("MULTI")];
        let queued: Vec<_> = (0..self.random.usize(..5)).map(|_| self.command()).collect();
        let ends = |words: &Words| ["EXEC", "DISCARD"].contains(&words[0].to_uppercase().as_str());
        commands.extend(queued.into_iter().filter(|words| !ends(words)));
        commands.push(self.expand("EXEC|EXEC|EXEC|EXEC|EXEC|DISCARD"));
        commands
    }

    pub fn brief_deadlines(&mut self) -> Vec<Words> {
        let templates = self.random.choose_multiple(KEYS, 5).into_iter().map(|key| match &key[..1] {
            "h" => format!("PEXPIRE+{key}+{BRIEF_MS}{}", format!("|HPEXPIRE+{key}+{BRIEF_MS}+$fields").repeat(3)),
            "s" => format!("SET+{key}+v+PX+{BRIEF_MS}|PSETEX+{key}+{BRIEF_MS}+1|GETEX+{key}+PX+{BRIEF_MS}"),
            _ => format!("PEXPIRE {key} {BRIEF_MS}"),
        });
        templates.map(|template| self.expand(&template)).collect()
    }

    fn command(&mut self) -> Words {
        let weighted = TEMPLATES.iter().flat_map(|(weight, template)| (0..*weight).map(move |_| *template));
        let template = self.random.choice(weighted.collect::<Vec<_>>()).unwrap();
        let mut words = self.expand(template);
        if self.random.u8(..4) == 0 {
            words[0].make_ascii_lowercase();
        }
        words
    }

    pub fn expand(&mut self, template: &str) -> Words {
        let mut words = Words::new();
        for choices in template.split(' ') {
            let choice = self.random.choice(choices.split('|').collect::<Vec<_>>()).unwrap();
            for word in choice.split('+').filter(|word| !word.is_empty()) {
                words.extend(word.strip_prefix('$').map_or_else(|| vec![word.into()], |name| self.fill(name)));
            }
        }
        words
    }

    fn fill(&mut self, name: &str) -> Words {
        let number = match name {
            "rare" => return self.expand(RARE),
            "v" => return self.expand("v|w|1|-7|007|9223372036854775807"),
            "m" => return self.expand("a|b|c"),
            "fields" => return self.expand("FIELDS 1+$m|2+a+b|3+a+b+c"),
            "db" => self.random.u32(..DATABASES).into(),
            "i" => self.random.i64(-3..3),
            "ex" => self.distant_seconds(),
            "px" => self.distant_seconds() * 1000,
            "exat" => self.distant_moment(),
            "pxat" => self.distant_moment() * 1000,
            // Mostly a key that is likely to have the right type.
            kind => {
                let any = kind == "k" || self.random.u8(..8) == 0;
                let keys: Vec<_> = KEYS.iter().filter(|key| any || key.starts_with(kind)).collect();
                return vec![self.random.choice(keys).unwrap().to_string()];
            }
        };
        vec![number.to_string()]
    }

    fn distant_seconds(&mut self) -> i64 {
        let offsets = std::iter::repeat_with(|| self.random.i64(100..1_000_000));
        { offsets }.find(|offset| self.used_offsets.insert(*offset)).unwrap() * SPACING_SECONDS
    }

    /// Often the same one, so that GT and LT meet equal deadlines.
    fn distant_moment(&mut self) -> i64 {
        self.start_seconds + if self.random.bool() { 99 * SPACING_SECONDS } else { self.distant_seconds() }
    }
}
