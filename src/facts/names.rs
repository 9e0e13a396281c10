//! The facts that rules may use. "The stretch" is the time in which the key went: from its last sighting, or the
//! start of the window, to the first look that missed it.

const ALWAYS: &str = "";
const NO_KEY: &str = "the question is not about one key";
const NO_LOOK: &str = "the node that owns the key was not read";
const NO_SIGHTING: &str = "nothing shows that the key existed";
const NO_RECORD: &str = "no record names the key's removal";
const NO_DEADLINE: &str = "the key's TTL was never seen";
const NO_COUNTERS: &str = "no reading has this counter";
const NOT_COVERED: &str = "the counters do not cover the whole stretch";
const NO_MEMORY: &str = "no reading shows a memory limit";
const NO_RESTART: &str = "no restart is known, or nothing shows this of it";
const NO_PROMOTION: &str = "no promotion is known, or nothing shows this of it";
const NO_COPY: &str = "no copy was found";
const NO_SIZES: &str = "there are no key counts from before and after";
const NOT_SEEN: &str = "nothing of the kind was seen";

crate::catalogue! {
    /// A fact about one case.
    Fact {
        Mass "question.mass" Flag, "The question is why many keys went, not one.", ALWAYS;
        Key "key.name" Text, "The key, or the pattern of a question about many.", NO_KEY;
        Db "key.db" Count, "The database asked about.", ALWAYS;
        KeyType "key.type" Text, "Its type when last seen.", "its type was never seen";
        KeyBytes "key.bytes" Bytes, "Its size when last seen.", "its size was never seen";
        KeyIdle "key.idle" Duration, "Its idle time when last seen.", "its idle time was never seen";
        KeyFrequency "key.frequency" Count, "Its LFU counter when last seen.", "its frequency was never seen";
        Present "key.present" Flag, "It is where it was asked for, at the latest look.", NO_LOOK;
        LookedLive "key.looked_live" Flag, "That look was made by this run, and the window reaches up to it.", ALWAYS;
        Gone "key.gone" Flag, "It went missing from its owner, whether or not it is back. Offline and unseen, the question itself says so.", ALWAYS;
        GoneBy "key.gone_by" Time, "When it was first known to be missing.", "it was not seen missing";
        TtlLeft "key.ttl_left" Duration, "How long the key that is there now has to live.", "it is not there, or has no TTL";
        TypeChanged "key.type_changed" Flag, "It is there with another type than it had.", ALWAYS;
        NewType "key.new_type" Text, "That other type.", "its type did not change";
        Resurrected "key.resurrected" Flag, "It went, and a restart or failover brought it back without a write.", ALWAYS;
        MayHaveMigrated "key.may_have_migrated" Flag, "It may have left with a migration or with its cluster slot.", ALWAYS;
        MayBeStranded "key.may_be_stranded" Flag, "MIGRATE may have taken it to a node that was not searched.", ALWAYS;
        Migrated "key.migrated" Flag, "Its cluster slot is on another node than it was, or is moving.", ALWAYS;

        Sighted "sighting.exists" Flag, "Evidence, or the user, says that it existed.", ALWAYS;
        SightedByEvidence "sighting.by_evidence" Flag, "Evidence shows that it existed here.", ALWAYS;
        SightingCertain "sighting.certain" Flag, "That evidence, and the counters, are tied to this server.", ALWAYS;
        SightingWhen "sighting.when" Period, "When it was last known to exist.", NO_SIGHTING;
        SightingSource "sighting.source" Text, "What shows that.", NO_SIGHTING;

        Stretch "stretch.when" Period, "The time in which it went.", ALWAYS;
        InWindow "stretch.in_window" Flag, "It went in the window: not well after its end, nor before it with writes since.", ALWAYS;
        WritesCovered "stretch.writes_covered" Flag, "Every primary's writes of this key would have been recorded.", ALWAYS;

        RecordKind "record.kind" Choice(&[
            "expired", "lingering", "fields_expired", "evicted", "command", "emptied", "renamed", "moved",
            "overwritten", "past_deadline", "flushed", "swapped", "unattributed",
        ]), "How a record says that it went; `lingering` is an expired key caught in memory.", NO_RECORD;
        RecordCertain "record.certain" Flag, "The record is tied to this server, and nothing later can have been missed.", NO_RECORD;
        RecordCurrent "record.current" Flag, "The record is of the key that was seen, and is in the window or no later write can have been missed.", NO_RECORD;
        RecordMayBeCommand "record.may_be_a_command" Flag, "A client's delete at the moment that a field expired leaves the same record.", NO_RECORD;
        RecordDated "record.dated" Flag, "The record's time is known to within two seconds.", NO_RECORD;
        RecordMayBeLater "record.may_be_later" Flag, "The AOF's time marks may have been off, and its deadline has come since.", NO_RECORD;
        RecordAlike "record.alike" Count, "Lone removals of the same form around it.", NO_RECORD;
        RecordWhen "record.when" Period, "When it was made.", NO_RECORD;
        RecordSource "record.source" Text, "Its source and place.", NO_RECORD;
        RecordCommand "record.command" Text, "The command that it names.", "the record names no command";
        RecordTarget "record.target" Text, "The key's new name or database.", "the record names none";
        RecordByClient "record.only_clients_write_so" Flag, "Neither expiry nor eviction writes a record of this form here.", NO_RECORD;
        RecordNotEviction "record.eviction_writes_otherwise" Flag, "Eviction would have written another form of record.", NO_RECORD;
        RecordEvictionOdds "record.evictions_per_delete" Ratio, "Among the like records around it, evictions for each client's delete; fewer for a key too fresh to be picked.", NO_COUNTERS;
        Targeted "targeted.when" Period, "When a client sent a command that removes this key.", NOT_SEEN;
        TargetedCommand "targeted.command" Text, "That command.", NOT_SEEN;
        TargetedSource "targeted.source" Text, "What shows it.", NOT_SEEN;
        Actor "removal.actor" Text, "Who sent that command, or the flush.", "nothing names a client";

        HasDeadline "deadline.exists" Flag, "It had a TTL when last seen.", NO_DEADLINE;
        Deadline "deadline.at" Time, "That deadline.", NO_DEADLINE;
        LifeLeft "deadline.life_left" Duration, "From the last sighting to the deadline.", NO_DEADLINE;
        Countdown "deadline.countdown" Duration, "What an undated TTL call last said.", NO_DEADLINE;
        DeadlinePassed "deadline.passed" Flag, "The deadline had come by the time it was missing.", NO_DEADLINE;
        DeadlineFromUser "deadline.users_word" Flag, "The deadline rests on --ttl.", ALWAYS;
        DeadlineCurrent "deadline.current" Flag, "Any later change of the TTL would have been recorded.", ALWAYS;
        DeadlineOrder "deadline.order" Choice(&["before", "unclear", "after"]), "The deadline against the restart, failover or flush.", NO_DEADLINE;
        FieldTtls "deadline.on_fields" Flag, "It is a hash whose fields may have had TTLs.", ALWAYS;
        PastDeadlineExpires "server.calls_past_deadline_expiry" Flag, "It publishes EXPIRE with a past time as an expiry.", "its version is not known";
        ClockJump "clock.jump" Duration, "How far the server's clock moved ahead of the observer's in the stretch.", "it did not jump";
        ExpiriesSeen "expiries.seen" Count, "Expiries counted between the readings around the stretch.", NO_COUNTERS;
        ExpiriesAtLeast "expiries.at_least" Count, "Expiries certainly in the stretch.", NO_COUNTERS;
        ExpiriesAtMost "expiries.at_most" Count, "The most expiries that the stretch can hold.", NOT_COVERED;
        ExpiriesWhen "expiries.when" Period, "The time that `expiries.seen` covers.", NO_COUNTERS;
        FieldExpiriesSeen "field_expiries.seen" Count, "Hash fields that expired between those readings.", NO_COUNTERS;
        FieldTtlCommandsSeen "field_ttl_commands.seen" Count, "Calls of HEXPIRE and its kin that no record of the key explains.", NO_COUNTERS;
        TtlCommandsSeen "ttl_commands.seen" Count, "Calls of EXPIRE and its kin between those readings.", NO_COUNTERS;
        ExpirySilent "expiries.none_recorded" Flag, "Its expiry would have been recorded, and was not.", ALWAYS;

        EvictionsSeen "evictions.seen" Count, "Evictions counted between the readings around the stretch.", NO_COUNTERS;
        EvictionsAtLeast "evictions.at_least" Count, "Evictions certainly in the stretch.", NO_COUNTERS;
        EvictionsAtMost "evictions.at_most" Count, "The most evictions that the stretch can hold.", NOT_COVERED;
        EvictionsExpected "evictions.expected" Ratio, "The stretch's share of `evictions.seen`, at an even rate.", NO_COUNTERS;
        EvictionsWhen "evictions.when" Period, "The time that `evictions.seen` covers.", NO_COUNTERS;
        EvictionsFew "evictions.within_footprint" Flag, "No more than keycase's own connections may have caused.", NO_COUNTERS;
        EvictionsOwn "evictions.own" Flag, "That few, and no other traffic could have filled memory.", NO_COUNTERS;
        EvictionsNow "evictions.per_second_now" Ratio, "The rate during --sample.", "no sample was taken";
        EvictionsEarlier "evictions.before" Count, "Evictions in the same length of time before the stretch.", NOT_COVERED;
        EvictionSilent "evictions.none_recorded" Flag, "Its eviction would have been recorded, and was not.", ALWAYS;
        Policy "eviction.policy" Text, "maxmemory-policy.", "no reading shows the policy";
        PolicyPicks "eviction.picks" Text, "Which keys that policy picks, in words.", "no reading shows the policy";
        Eligible "eviction.eligible" Flag, "The policy could pick this key.", "the policy, or whether the key had a TTL, is not known";
        Candidates "eviction.candidates" Count, "Keys that the policy could pick from.", NO_SIZES;
        EvictionChance "eviction.chance" Share, "A rough chance that the certain evictions took a key like this.", NO_SIZES;
        EvictionChanceAtMost "eviction.chance_at_most" Share, "The same for all evictions seen, with no credit for freshness.", NO_SIZES;
        EvictionOdds "eviction.odds" Ratio, "`eviction.chance` against the chance that a removing command hit it.", NO_COUNTERS;
        RemovalOdds "removals.odds" Ratio, "The chance that a removing command hit it against `eviction.chance_at_most`.", NO_COUNTERS;
        Limited "memory.limited" Flag, "maxmemory was set at some reading.", "no reading shows maxmemory";
        MemoryLimit "memory.limit" Bytes, "maxmemory.", NO_MEMORY;
        MemoryShare "memory.used_share" Share, "Memory in use against the limit, at the end.", NO_MEMORY;
        MemoryPeakShare "memory.peak_share" Share, "The most in use since the server started, against the limit.", NO_MEMORY;
        ClientShare "memory.client_share" Share, "The most that client buffers took at a reading, against the limit.", NO_MEMORY;
        LimitChange "memory.limit_change" Choice(&["lowered", "raised", "none"]), "How maxmemory changed in the stretch.", "there is one reading";
        LimitBefore "memory.limit_before" Bytes, "maxmemory at the start of the stretch.", NO_MEMORY;

        RemovalsSeen "removals.seen" Count, "Commands that can remove a key of its type, between the readings around the stretch.", NO_COUNTERS;
        RemovalsAtLeast "removals.at_least" Count, "Those certainly in the stretch and from clients.", NO_COUNTERS;
        RemovalsAtMost "removals.at_most" Count, "The most commands that can remove any key, flushes and EXPIRE included.", NOT_COVERED;
        RemovalsWhen "removals.when" Period, "The time that `removals.seen` covers.", NO_COUNTERS;
        RemovalsList "removals.commands" Text, "The commonest of those commands.", NO_COUNTERS;
        RemovalsKind "removals.kind" Choice(&["command", "emptied", "renamed"]), "The only kind of them that ran.", "several kinds ran, or none";
        RemovalsInflated "removals.inflated" Flag, "The node was a replica, whose DEL count includes its primary's expiries and evictions.", ALWAYS;
        RemovalSilent "removals.none_recorded" Flag, "A command that removed it by name would have been recorded, and was not.", ALWAYS;
        FlushesSeen "flushes.seen" Count, "Flushes between the readings around the stretch, or recorded in it.", NO_COUNTERS;
        FlushesAtLeast "flushes.at_least" Count, "Flushes certainly in the stretch.", NO_COUNTERS;
        FlushesAtMost "flushes.at_most" Count, "The most flushes and swaps that the stretch can hold.", NOT_COVERED;
        FlushesExpected "flushes.expected" Ratio, "The stretch's share of `flushes.seen`, at an even rate.", NO_COUNTERS;
        FlushWhen "flush.when" Period, "When the flush ran.", NOT_SEEN;
        FlushCommand "flush.command" Choice(&["FLUSHALL", "FLUSHDB"]), "Which it was.", NOT_SEEN;
        FlushHit "flush.hit" Flag, "It emptied the database asked about.", "nothing shows which database was flushed";
        Migrations "migrations.seen" Count, "MIGRATE calls in a cluster that may account for its loss.", ALWAYS;
        MovesSeen "moves.seen" Count, "MOVE calls between the readings around the stretch.", NO_COUNTERS;
        SwapsSeen "swaps.seen" Count, "SWAPDB calls between the readings around the stretch.", NO_COUNTERS;
        SwapsAtLeast "swaps.at_least" Count, "SWAPDB calls certainly in the stretch.", NO_COUNTERS;
        WritesAtMost "writes.at_most" Count, "The most write commands that the stretch can hold.", NOT_COVERED;
        RefusalsAtLeast "refusals.at_least" Count, "Writes certainly refused in the stretch.", NO_COUNTERS;
        RefusalsExpected "refusals.expected" Ratio, "The stretch's share of the refusals counted around it.", NO_COUNTERS;
        RefusalCodes "refusals.codes" Text, "Their error codes.", NOT_SEEN;
        CountersReset "counters.reset" Flag, "CONFIG RESETSTAT ran, or may have, in the stretch.", ALWAYS;

        Restarted "restart.happened" Flag, "A primary started a new run that may lie in the stretch.", "nothing shows when the run began";
        RestartWhen "restart.when" Period, "When the run began.", "nothing shows when the run began";
        Restarts "restart.count" Count, "How many such runs are known. The other facts describe one of them.", NO_RESTART;
        RestartAfterSighting "restart.after_sighting" Flag, "It certainly began after the sighting.", NO_RESTART;
        RestartLoaded "restart.loaded" Choice(&["nothing", "rdb", "aof"]), "What the run began with.", NO_RESTART;
        RestartEnd "restart.previous_end" Text, "How the run before it ended, in words.", NO_RESTART;
        KeysLoaded "restart.keys_loaded" Count, "Keys read from the RDB file.", NO_RESTART;
        KeysBeforeRestart "restart.keys_before" Count, "Keys at the last reading of the run before.", NO_RESTART;
        LoadedAllKeys "restart.loaded_as_many" Flag, "The run began with at least as many keys as that.", NO_RESTART;
        RestartLostShare "restart.lost_share" Share, "The share of those that the new run lacks, and that no counter explains.", NO_RESTART;
        Persists "restart.persists" Flag, "The server saves by itself: AOF is on, or it has save points.", "the persistence settings were not seen";
        UnsavedAtSighting "restart.unsaved_at_sighting" Flag, "Changes were waiting to be saved when the key was seen.", NO_RESTART;
        SavedSinceSighting "restart.saved_since_sighting" Flag, "The RDB file was written after the sighting.", NO_RESTART;
        FileHasKey "restart.file_has_key" Flag, "The RDB file that was loaded holds the key.", NO_RESTART;
        AofKept "restart.aof_kept" Flag, "The AOF still holds all that it held at the sighting.", NO_RESTART;
        Promoted "promotion.happened" Flag, "Another node became primary in the stretch.", "nothing dates the last role change";
        PromotionUndated "promotion.undated" Flag, "A node in question changed its role at some time in this run.", ALWAYS;
        PromotionWhen "promotion.when" Period, "When it became primary.", NO_PROMOTION;
        PromotionKeptKey "promotion.kept_key" Flag, "The new primary had received the key.", NO_PROMOTION;
        BytesBehind "promotion.bytes_behind" Bytes, "Replication stream that the new primary never got.", NO_PROMOTION;
        SplitBrain "promotion.split_brain" Flag, "The old primary took writes, or still does, after the promotion.", NO_PROMOTION;
        Resynced "resync.foreign" Flag, "The node that held it has since copied a primary that never had it.", ALWAYS;
        SlotMoves "slot_moves.seen" Count, "Calls that give a cluster slot to another node.", NO_COUNTERS;
        ReloadsSeen "reloads.seen" Count, "Calls on any node of the shard that can change its role or reload its data.", NO_COUNTERS;

        OnPrimaryOnly "replica.lacks_it" Flag, "The node asked is a replica without it, and its primary has it.", ALWAYS;
        ReplicaHadIt "replica.had_it" Flag, "That replica held it earlier.", ALWAYS;
        LinkDown "replica.link_down" Flag, "The node asked is a replica that is cut off from its primary.", ALWAYS;
        ReplicaLag "replica.bytes_behind" Bytes, "How far that replica is behind.", "it is no replica, or its primary was not read";
        CopyKind "copy.kind" Choice(&["other_database", "other_name", "other_node"]), "Where the closest copy is.", NO_COPY;
        CopyPlace "copy.place" Text, "Its place, in words.", NO_COPY;
        CopyConvincing "copy.convincing" Flag, "It is the only one of its kind, and fits the sighting and the TTL that the user gave.", NO_COPY;
        CopyIsOld "copy.was_there_before" Flag, "It was already there when the key was seen here.", NO_COPY;
        Searched "search.done" Flag, "Other databases and names were searched.", ALWAYS;
        Scanned "search.scanned" Share, "The share of names that SCAN tried.", "no search was made";
        Survivor "survivor.node" Text, "Another node of the shard that still holds it.", NOT_SEEN;
        SurvivorFile "survivor.file" Words, "An RDB file that still holds it, as a shell word.", NOT_SEEN;
        DumpPath "server.dump_path" Words, "The server's RDB file, as a shell word.", "`dir` was not seen";
        SavedSinceStart "server.saved_since_start" Flag, "This run has written its RDB file.", "no reading shows it";
        HasFiles "server.files_given" Flag, "An AOF, RDB or log of these servers is among the evidence.", ALWAYS;
        Primary "server.primary" Text, "The address of the node that owns the key.", "no address is known";
        FullerDb "server.fuller_db" Count, "The fullest other database, when the one asked about is empty.", NOT_SEEN;
        ServerKeys "server.keys" Count, "Keys in the database at the end.", NO_SIZES;
        TtlShare "server.ttl_share" Share, "The share of them that have a TTL.", NO_SIZES;
        Unprotected "server.unprotected" Flag, "It needs no password, has protected mode off, and listens beyond loopback.", ALWAYS;
        Intrusion "server.intrusion_signs" Text, "Signs of an intruder, in words.", NOT_SEEN;

        KeysBefore "mass.keys_before" Count, "The most keys before the deepest fall.", NO_SIZES;
        KeysAfter "mass.keys_after" Count, "The fewest after it.", NO_SIZES;
        LostShare "mass.lost_share" Share, "The fall, as a share.", NO_SIZES;
        Baseline "mass.baseline" Flag, "There is a key count from the start of the window.", ALWAYS;
        EvictedShare "mass.evicted_share" Ratio, "Certain evictions against the number of keys.", NO_SIZES;
        TurnoverShare "mass.turnover" Ratio, "All the evictions, expiries and removals seen, against the number of keys.", NO_SIZES;
        FallByEviction "mass.by_eviction" Share, "Eviction's part in all that went.", NO_SIZES;
        FallByExpiry "mass.by_expiry" Share, "Expiry's part in all that went.", NO_SIZES;

        Connect "command.connection" Words, "The options that reach this server, for suggested commands.", "keycase did not connect";
        KeyWord "command.key" Words, "The key as arguments of a suggested command.", NO_KEY;
        MatchWord "command.match" Words, "A glob for the key and its kin, as a shell word.", NO_KEY;
    }
}
