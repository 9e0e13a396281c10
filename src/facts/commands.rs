//! What each command can do to a key. A command that is not listed is taken to be able to remove one.

use std::sync::LazyLock;

use foldhash::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// Creates or changes a key, and cannot remove one.
    Writes,
    Deletes,
    Renames,
    /// Takes members from a collection of this type; the key goes with the last one.
    Shrinks(&'static str),
    /// Sets a TTL, which removes the key if it is in the past.
    SetsTtl,
    FlushesAll,
    FlushesDb,
    Swaps,
    /// Changes a node's role, or reloads its data.
    Reloads,
    /// Stores a result that may be empty, or is unknown to us.
    MayRemove,
}

impl Effect {
    /// `command` is a name from INFO commandstats.
    pub fn of(command: &str) -> Self {
        if matches!(command, "cluster|failover" | "cluster|reset" | "cluster|replicate" | "cluster|flushslots") {
            return Self::Reloads;
        }
        if command == "cluster|flushslot" {
            return Self::MayRemove;
        }
        match command.split('|').next().unwrap_or(command) {
            "del" | "unlink" | "getdel" | "delex" | "delifeq" => Self::Deletes,
            "rename" | "renamenx" | "move" | "migrate" => Self::Renames,
            "hdel" | "hgetdel" => Self::Shrinks("hash"),
            "lpop" | "rpop" | "blpop" | "brpop" | "lmpop" | "blmpop" | "lmove" | "blmove" | "rpoplpush"
            | "brpoplpush" | "lrem" | "ltrim" => Self::Shrinks("list"),
            "srem" | "spop" | "smove" => Self::Shrinks("set"),
            "zrem" | "zpopmin" | "zpopmax" | "bzpopmin" | "bzpopmax" | "zmpop" | "bzmpop" | "zremrangebyrank"
            | "zremrangebyscore" | "zremrangebylex" => Self::Shrinks("zset"),
            "expire" | "pexpire" | "expireat" | "pexpireat" | "getex" | "hexpire" | "hpexpire" | "hexpireat"
            | "hpexpireat" | "hgetex" | "hsetex" => Self::SetsTtl,
            "flushall" => Self::FlushesAll,
            "flushdb" => Self::FlushesDb,
            "swapdb" => Self::Swaps,
            "replicaof" | "slaveof" | "failover" | "debug" => Self::Reloads,
            name => CANNOT_REMOVE.get(name).copied().unwrap_or(Self::MayRemove),
        }
    }

    /// Whether it can remove a key of this type by naming it.
    pub fn removes(self, type_name: Option<&str>) -> bool {
        match self {
            Self::Shrinks(only) => type_name.is_none_or(|name| name == only),
            _ => matches!(self, Self::Deletes | Self::Renames | Self::MayRemove),
        }
    }
}

/// A week of snapshots asks this of millions of names.
static CANNOT_REMOVE: LazyLock<HashMap<&str, Effect>> = LazyLock::new(|| {
    let lists = [(WRITES, Effect::Writes), (READS, Effect::None), (HOUSEKEEPING, Effect::None)];
    lists.into_iter().flat_map(|(list, effect)| list.split_ascii_whitespace().map(move |name| (name, effect))).collect()
});

const WRITES: &str = "set setex psetex setnx mset msetnx msetex getset append incr incrby incrbyfloat decr decrby \
    setrange setbit bitfield pfadd pfmerge hset hsetnx hmset hincrby hincrbyfloat hpersist lpush rpush lpushx rpushx \
    linsert lset sadd zadd zincrby geoadd xadd xdel xdelex xtrim xack xackdel xclaim xautoclaim xgroup xreadgroup \
    xsetid persist copy";

const READS: &str = "get mget getrange substr strlen getbit bitcount bitpos bitfield_ro lcs stralgo pfcount exists \
    type ttl pttl expiretime pexpiretime touch dump object memory keys scan randomkey dbsize digest hget hmget hgetall \
    hkeys hvals hlen hexists hstrlen hscan hrandfield httl hpttl hexpiretime hpexpiretime lindex llen lrange lpos \
    scard sismember smismember smembers srandmember sscan sinter sintercard sunion sdiff zcard zcount zlexcount zrank \
    zrevrank zscore zmscore zrange zrangebyscore zrangebylex zrevrange zrevrangebyscore zrevrangebylex zrandmember \
    zscan zinter zintercard zunion zdiff geopos geodist geohash geosearch georadius_ro georadiusbymember_ro sort_ro \
    xlen xrange xrevrange xread xinfo xpending";

/// Scripts are here because the commands that they run are counted by themselves.
const HOUSEKEEPING: &str = "ping echo auth hello select quit reset info config client command commandlog slowlog \
    latency time role lastsave acl module cluster readonly readwrite asking multi exec discard watch unwatch wait \
    waitaof eval evalsha eval_ro evalsha_ro fcall fcall_ro script function publish spublish pubsub subscribe \
    psubscribe ssubscribe unsubscribe punsubscribe sunsubscribe monitor psync sync replconf save bgsave bgrewriteaof \
    shutdown lolwut";
