//! The facts that audit rules may use. Each is about one node.

const ALWAYS: &str = "";
const NO_INFO: &str = "INFO does not show it";
const NO_LIMIT: &str = "INFO shows no memory limit";
const NO_HOST: &str = "INFO does not show the host's memory, or no limit is set";
const NO_CONFIG: &str = "neither CONFIG GET nor --config FILE gives the setting";
const NO_RATES: &str = "no second reading saw 100 lookups; run with --sample 30s under traffic";
const NO_SAMPLE: &str = "no key could be sampled; allow SCAN, PTTL, TYPE and MEMORY USAGE, and give --scan some time";
const NO_PEERS: &str = "no other primary of the cluster was read";
const NOT_FOUND: &str = "the sample holds no such key";

crate::catalogue! {
    /// A fact about one audited node.
    Fact {
        Connection "connection" Words, "The options that lead keycase to this topology.", ALWAYS;
        Primary "node.primary" Flag, "It is a primary.", NO_INFO;
        OwnsData "node.owns_data" Flag, "It is a primary, or the replica that was read in place of one.", ALWAYS;
        Uptime "node.uptime" Duration, "How long it has run.", NO_INFO;
        Keys "keys.count" Count, "Keys in all databases.", NO_INFO;
        TtlShare "keys.ttl_share" Share, "The share of them that has a TTL; all, if there are none.", NO_INFO;

        Policy "policy.name" Text, "maxmemory-policy.", NO_INFO;
        PolicyScope "policy.scope" Choice(&["none", "volatile", "all"]), "The keys that the policy may evict.", NO_INFO;
        PolicyOrder "policy.order" Choice(&["none", "lru", "lfu", "lrm", "ttl", "random", "other"]), "How it picks them.", NO_INFO;
        Samples "policy.samples" Count, "maxmemory-samples.", NO_CONFIG;
        LfuFactor "policy.lfu_log_factor" Count, "lfu-log-factor.", NO_CONFIG;
        LfuDecay "policy.lfu_decay_minutes" Count, "lfu-decay-time.", NO_CONFIG;
        Evicted "evictions.total" Count, "Keys evicted since the counters began.", NO_INFO;
        EvictedPerSecond "evictions.per_second" Ratio, "Evictions a second between the two readings.", "there is no second reading";
        EvictedPerRemoval "evictions.per_removal" Ratio, "Evictions for each command that can remove a key, since the counters began.", NO_INFO;
        Refused "writes.refused" Count, "Commands refused for lack of memory.", "none was refused";
        HitRateBefore "hit_rate.before" Share, "The hit rate from the start to the first reading.", "INFO shows under 100 lookups";
        HitRateNow "hit_rate.now" Share, "The hit rate between the two readings.", NO_RATES;
        HitRateFall "hit_rate.fall" Share, "How far the second is below the first.", NO_RATES;
        QueueReads "commands.queue_reads" Count, "Calls of BLPOP, XREADGROUP and their kin.", NO_INFO;

        Limited "memory.limited" Flag, "maxmemory is set.", NO_INFO;
        Limit "memory.limit" Bytes, "maxmemory.", NO_LIMIT;
        Used "memory.used" Bytes, "The memory that eviction compares with the limit.", NO_INFO;
        UsedShare "memory.used_share" Share, "That, as a share of the limit.", NO_LIMIT;
        Peak "memory.peak" Bytes, "The most that it has used.", NO_INFO;
        Host "host.memory" Bytes, "The machine's memory, whatever a container's limit.", NO_INFO;
        LimitOfHost "host.limit_share" Share, "maxmemory as a share of it.", NO_HOST;
        LastCopy "fork.last_copied" Bytes, "What copy-on-write took in the last fork.", "no fork has reported it";
        Resident "memory.resident" Bytes, "The memory that the process holds.", NO_INFO;
        Fragmentation "memory.fragmentation" Ratio, "That, over the memory in use.", NO_INFO;
        Wasted "memory.wasted" Bytes, "Their difference.", NO_INFO;
        UnboundedClasses "buffers.unbounded_classes" Text, "The classes of client whose output has no limit.", "each has one";
        BuffersCap "buffers.cap" Text, "maxmemory-clients.", "this version has no such setting, or it was not read";
        Unbounded "buffers.unbounded" Flag, "There is such a class, and maxmemory-clients is off.", NO_CONFIG;
        Buffers "buffers.used" Bytes, "The buffers of clients other than replicas.", NO_INFO;
        BuffersShare "buffers.limit_share" Share, "That, as a share of maxmemory.", NO_LIMIT;
        Sharded "cluster.sharded" Flag, "It is a cluster primary that serves some slots and not all.", ALWAYS;
        Slots "cluster.slots" Count, "The slots that it serves.", "it serves none";
        PeersUsed "cluster.others_used" Bytes, "The mean memory use of the other primaries.", NO_PEERS;
        Skew "cluster.skew" Ratio, "Its own use over that.", NO_PEERS;
        Excess "cluster.excess" Bytes, "Its own use less that.", NO_PEERS;
        ExcessShare "cluster.excess_share" Share, "The excess as a share of maxmemory; none without a limit.", NO_PEERS;

        Sampled "sample.keys" Count, "Live keys in the sample.", NO_SAMPLE;
        Locks "sample.evictable_locks" Count, "Sampled keys that are named like locks and that the policy may evict.", NO_SAMPLE;
        LockPrefixes "sample.lock_prefixes" Text, "Their prefixes.", NOT_FOUND;
        Queues "sample.evictable_queues" Count, "The same for streams, and for lists and sorted sets named like queues.", NO_SAMPLE;
        QueuePrefixes "sample.queue_prefixes" Text, "Their prefixes.", NOT_FOUND;
        Lasting "sample.lasting_share" Share, "The share of keys without a TTL.", NO_SAMPLE;
        LastingPrefixes "sample.lasting_prefixes" Text, "Their prefixes.", NOT_FOUND;
        Forgotten "sample.missing_ttls" Count, "Keys without a TTL under a prefix that mostly has one, or is named like a cache.", NO_SAMPLE;
        ForgottenPrefixes "sample.missing_ttl_prefixes" Text, "Their prefixes.", NOT_FOUND;
        Bunched "sample.bunched" Count, "The estimated size of the largest bunch of one prefix's deadlines in one second.", NO_SAMPLE;
        BunchShare "sample.bunch_share" Share, "Its share of the prefix's deadlines.", NOT_FOUND;
        BunchPrefix "sample.bunch_prefix" Text, "That prefix.", NOT_FOUND;
        BunchIn "sample.bunch_in" Duration, "The time until that second.", NOT_FOUND;
        Stale "sample.stale" Count, "Keys that SCAN found past their deadline.", "expired keys can be counted only by SCAN on a primary";
        StaleShare "sample.stale_share" Share, "Their share of the keys that it met.", "expired keys can be counted only by SCAN on a primary";
        StaleEstimate "expiry.stale_share" Share, "The server's own estimate of that share, among keys with a TTL.", NO_INFO;
        Biggest "sample.biggest_bytes" Bytes, "The size of the largest sampled key that is not a string.", NO_SAMPLE;
        BiggestType "sample.biggest_type" Text, "Its type.", NOT_FOUND;
        BiggestPrefix "sample.biggest_prefix" Text, "Its prefix.", NOT_FOUND;
        Lazy "lazyfree.all" Flag, "Expiry, eviction, DEL and overwriting all free in the background.", NO_CONFIG;
        NotLazy "lazyfree.off" Text, "The lazyfree settings that are off.", "none is known to be";

        Aof "aof.enabled" Flag, "appendonly is on.", NO_INFO;
        Fsync "aof.fsync" Choice(&["always", "everysec", "no"]), "appendfsync.", NO_CONFIG;
        AofTimestamps "aof.timestamps" Flag, "aof-timestamp-enabled is on.", NO_CONFIG;
        AofCanDate "aof.can_have_timestamps" Flag, "This version has that setting.", NO_INFO;
        Snapshots "rdb.enabled" Flag, "It has save points.", NO_CONFIG;
        SavePoints "rdb.save_points" Text, "The setting `save`.", NO_CONFIG;
        Unsaved "rdb.unsaved_changes" Count, "Changes since the last save.", NO_INFO;
        SaveAge "rdb.age" Duration, "The time since the last save, or since the start.", NO_INFO;
        LossWindow "persistence.loss_window" Duration, "The writes that a crash of the host can take, in time.", "nothing is saved, or the settings are unknown";
        Failing "persistence.failing" Flag, "The last save, AOF write or AOF rewrite failed.", NO_INFO;
        Failures "persistence.failures" Text, "The INFO fields that say so.", "none failed";
        Replicas "replicas.count" Count, "Its replicas, connected or known to the topology.", NO_INFO;
        ReplicaLag "replicas.lag" Duration, "How far the slowest connected replica is behind.", NO_INFO;
        ReplicaBehind "replicas.behind" Bytes, "The most that a replica has not acknowledged.", "no replica is online";
        MinReplicas "replicas.required" Count, "min-replicas-to-write.", NO_CONFIG;
        GoodReplicas "replicas.good" Count, "The replicas that count towards it.", NO_INFO;
        LinkDown "link.down" Flag, "It is a replica without a link to its primary.", NO_INFO;
        LinkDownFor "link.down_for" Duration, "For how long.", "the link is up, or never was";
        Passwordless "access.passwordless" Flag, "It serves a client that gives no password.", "a named user cannot tell, and memory is too tight for a second connection";
        Protected "access.protected" Flag, "Protected mode keeps other hosts out.", NO_CONFIG;
        Bind "access.bind" Text, "The addresses that it listens on.", NO_CONFIG;

        Publishes "events.published" Flag, "notify-keyspace-events publishes expiries, evictions and deletes.", NO_CONFIG;
        Subscribed "events.subscribed" Flag, "A client subscribes to a pattern, as a recorder does.", NO_INFO;
        KeepsLog "log.kept" Flag, "It logs to a file or to syslog.", "CONFIG GET does not give logfile";
    }
}
