//! What each command that a server records does to the keys that it names.

/// Unless a variant says otherwise, the key is the first argument. Strings are names of types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Select,
    Multi,
    Exec,
    FlushDb,
    FlushAll,
    SwapDb,
    /// Drops ranges of cluster slots that have moved away.
    TrimSlots,
    Cluster,
    /// A script recorded as it was sent, and not by its effects. Servers before 7.0 can do that.
    Script,
    /// Touches no key.
    Other,

    Delete,
    /// Only a client sends these, with one key.
    DeleteOne,
    Rename,
    Move,
    Copy,
    Restore,
    Expire(Deadline),
    Persist,

    Set,
    /// The TTL stands before the value.
    SetExpiring,
    /// Keys alternate with values, and lose their TTLs.
    SetPairs,
    SetPairsExpiring,
    /// Its options may set a TTL.
    UpdateExpiring,
    /// Adds and takes no member.
    Update(&'static str),
    /// The key follows a subcommand.
    UpdateSecond(&'static str),
    /// Adds members that cannot be counted.
    Extend(&'static str),

    Push,
    Insert,
    /// Its members are every `step` words from `first`.
    Add {
        type_name: &'static str,
        first: usize,
        step: usize,
    },
    /// After its options come groups of `step` words that end with a member.
    AddScored {
        step: usize,
    },
    SetFields,
    ExpireFields(Deadline),

    RemoveNamed(&'static str),
    /// Its fields follow a count of them.
    RemoveFields,
    Pop(&'static str),
    RemoveEqual,
    RemoveRange(&'static str),
    RemoveRanks,
    Trim,
    MoveElement,
    MoveMember,
    /// Stores a result under the word at this index.
    Store(&'static str, usize),
    /// Stores a result under the word after a STORE option, which can stand from this index on.
    StoreOption(&'static str, usize),
    DeleteJson,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deadline {
    Relative,
    Seconds,
    Milliseconds,
}

pub const JSON: &str = "ReJSON-RL";

/// Whether the verb may matter though the record names no asked key. It errs towards yes, and costs next to nothing.
#[inline]
pub fn may_be_general(verb: &[u8]) -> bool {
    match verb {
        [first, second, ..] => matches!(
            (first | 0x20, second | 0x20, verb.len()),
            (b'd' | b'u' | b'f' | b'e' | b'c' | b't', ..) | (b's', b'e' | b'w', 6) | (b'm', b'u', _)
        ),
        _ => false,
    }
}

pub fn classify(verb: &[u8]) -> Option<Command> {
    use Command::*;
    let mut buffer = [0; 24];
    let lower = buffer.get_mut(..verb.len())?;
    lower.iter_mut().zip(verb).for_each(|(lower, letter)| *lower = letter.to_ascii_lowercase());
    Some(match &*lower {
        b"select" => Select,
        b"multi" => Multi,
        b"exec" => Exec,
        b"flushdb" => FlushDb,
        b"flushall" => FlushAll,
        b"swapdb" => SwapDb,
        b"trimslots" => TrimSlots,
        b"cluster" => Cluster,
        b"eval" | b"evalsha" | b"fcall" => Script,
        b"function" | b"script" | b"ping" | b"publish" | b"spublish" | b"replconf" | b"pfcount" | b"pfdebug" => Other,

        b"del" | b"unlink" => Delete,
        b"getdel" | b"delex" | b"delifeq" => DeleteOne,
        b"rename" | b"renamenx" => Rename,
        b"move" => Move,
        b"copy" => Copy,
        b"restore" | b"restore-asking" => Restore,
        b"expire" | b"pexpire" => Expire(Deadline::Relative),
        b"expireat" => Expire(Deadline::Seconds),
        b"pexpireat" => Expire(Deadline::Milliseconds),
        b"persist" => Persist,

        b"set" => Set,
        b"setex" | b"psetex" => SetExpiring,
        b"mset" | b"msetnx" | b"setnx" | b"getset" => SetPairs,
        b"msetex" => SetPairsExpiring,
        b"getex" | b"increx" => UpdateExpiring,
        b"append" | b"setrange" | b"setbit" | b"bitfield" | b"pfadd" | b"pfmerge" => Update("string"),
        b"incr" | b"incrby" | b"incrbyfloat" | b"decr" | b"decrby" => Update("string"),
        b"bitop" => Store("string", 2),

        b"lpush" | b"rpush" | b"lpushx" | b"rpushx" => Push,
        b"linsert" => Insert,
        b"lset" => Update("list"),
        b"lpop" | b"rpop" => Pop("list"),
        b"lrem" => RemoveEqual,
        b"ltrim" => Trim,
        b"lmove" | b"blmove" | b"rpoplpush" | b"brpoplpush" => MoveElement,
        b"sort" => StoreOption("list", 2),

        b"sadd" => Add { type_name: "set", first: 2, step: 1 },
        b"srem" => RemoveNamed("set"),
        b"spop" => Pop("set"),
        b"smove" => MoveMember,
        b"sinterstore" | b"sunionstore" | b"sdiffstore" => Store("set", 1),

        b"hset" | b"hmset" | b"hsetnx" | b"hincrby" | b"hincrbyfloat" => Add { type_name: "hash", first: 2, step: 2 },
        b"hsetex" => SetFields,
        b"hdel" => RemoveNamed("hash"),
        b"hgetdel" => RemoveFields,
        b"hpersist" => Update("hash"),
        b"hexpire" | b"hpexpire" => ExpireFields(Deadline::Relative),
        b"hexpireat" => ExpireFields(Deadline::Seconds),
        b"hpexpireat" => ExpireFields(Deadline::Milliseconds),

        b"zadd" | b"zincrby" => AddScored { step: 2 },
        b"geoadd" => AddScored { step: 3 },
        b"zrem" => RemoveNamed("zset"),
        b"zpopmin" | b"zpopmax" => Pop("zset"),
        b"zremrangebyrank" => RemoveRanks,
        b"zremrangebyscore" | b"zremrangebylex" => RemoveRange("zset"),
        b"zunionstore" | b"zinterstore" | b"zdiffstore" | b"zrangestore" | b"geosearchstore" => Store("zset", 1),
        b"georadius" => StoreOption("zset", 6),
        b"georadiusbymember" => StoreOption("zset", 5),

        // A stream outlives its last entry.
        b"xadd" | b"xdel" | b"xdelex" | b"xtrim" | b"xsetid" | b"xcfgset" | b"xidmprecord" => Update("stream"),
        b"xack" | b"xackdel" | b"xnack" | b"xclaim" | b"xautoclaim" => Update("stream"),
        b"xgroup" => UpdateSecond("stream"),

        b"arset" | b"armset" | b"arinsert" | b"arring" => Extend("array"),
        b"arseek" => Update("array"),
        b"ardel" | b"ardelrange" => RemoveRange("array"),
        b"vadd" => Extend("vectorset"),
        b"vsetattr" => Update("vectorset"),
        b"vrem" => RemoveNamed("vectorset"),
        b"json.del" | b"json.forget" => DeleteJson,
        b"json.set" | b"json.merge" | b"json.clear" | b"json.toggle" | b"json.strappend" => Update(JSON),
        b"json.numincrby" | b"json.nummultby" => Update(JSON),
        b"json.arrappend" | b"json.arrinsert" | b"json.arrpop" | b"json.arrtrim" => Update(JSON),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_test_lets_every_general_command_through() {
        let general = "select multi exec flushdb flushall swapdb trimslots cluster eval evalsha fcall del unlink";
        for verb in general.split(' ').flat_map(|verb| [verb.to_owned(), verb.to_uppercase()]) {
            assert!(may_be_general(verb.as_bytes()) && classify(verb.as_bytes()).is_some(), "{verb}");
        }
    }
}
