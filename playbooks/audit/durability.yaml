# What would a crash, a failover or a stranger take?
format: 1
given: {node.primary: true, replicas.count: 0, aof.enabled: false, rdb.enabled: false, memory.limited: false}
rules:
  - id: no-password
    about: Open servers are found by scanners, and flushed or made the replica of an empty one.
    when: [access.passwordless, not access.protected]
    then:
      finds: Anyone who can connect can delete every key
      severity: critical
      area: durability
      cost: Every client, replica and Sentinel needs the password before it is set.
    because: "it asks for no password, and protected mode is not in force[[; it listens on {access.bind}]]"
    next: ["Set requirepass, or make ACL users and turn the default user off. Bind it to private addresses only."]
    examples:
      fires: {access.passwordless: true, access.protected: false}
      lookalike: {access.passwordless: false}
      lacks: [access.protected]

  - id: primary-without-persistence
    about: If it restarts before a failover, it comes back empty and its replicas copy that.
    when: [node.primary, replicas.count > 0, saves_nothing]
    then:
      finds: A restart of this primary empties its replicas too
      severity: critical
      area: durability
      cost: Disk writes, and a fork for each rewrite.
    because: it has {replicas.count:replica}, no AOF and no save points
    next:
      - say: Turn the AOF on while it runs, and then in its file; or see that nothing restarts it automatically.
        run: CONFIG SET appendonly yes
    examples:
      fires: {replicas.count: 2}
      lookalike: {aof.enabled: true}
      lacks: [rdb.enabled]

  - id: saves-failing
    about: The files on disk grow older, and by default the server refuses writes until a save succeeds.
    when: persistence.failing
    then:
      finds: Saving to disk fails
      severity: critical
      area: durability
      cost: Disk space, or memory for the fork. Turning stop-writes-on-bgsave-error off only hides the fault.
    because: "INFO shows err for {persistence.failures}[[; {rdb.unsaved_changes:change} in {rdb.age} are in no snapshot]]"
    next:
      - say: Find the cause in the log, such as a full disk, a missing folder or a failed fork. Then save, before any restart.
        run: BGSAVE
    examples:
      fires: {persistence.failing: true, persistence.failures: rdb_last_bgsave_status}
      lookalike: {persistence.failing: false}
      lacks: [persistence.failing]

  - id: no-persistence
    about: Nothing is saved, and the policy does not say that this is a cache.
    when: [node.primary, replicas.count == 0, saves_nothing, not pure_cache]
    then:
      finds: A restart loses every key
      severity: warning
      area: durability
      cost: Disk writes, and a fork for each rewrite.
    because: "it has no AOF, no save points and no replica[[, and holds {keys.count:key}]]"
    next:
      - say: Turn the AOF on while it runs, and then in its file. Turned on by a restart, it starts empty.
        run: CONFIG SET appendonly yes
    examples:
      fires: {}
      lookalike: {rdb.enabled: true}
      lacks: [rdb.enabled]

  - id: cache-starts-cold
    about: A cache that saves nothing sends every request to its source after a restart.
    when: [node.primary, replicas.count == 0, saves_nothing, pure_cache]
    then:
      finds: A restart empties this cache
      severity: info
      area: durability
      cost: A fork for each save, and entries that come back after they were invalidated.
    because: "it has no AOF, no save points and no replica[[, and holds {keys.count:key}]]"
    next: [{say: "If the source cannot take a cold start, save snapshots.", run: CONFIG SET save "900 1"}]
    examples:
      fires: {memory.limited: true, policy.scope: all}
      lookalike: {policy.scope: none}
      lacks: [rdb.enabled]

  - id: snapshots-only
    about: A crash goes back to the last snapshot. Newer keys vanish, and deleted ones return.
    when: [node.primary, not aof.enabled, rdb.enabled]
    then:
      finds: A crash loses every write since the last snapshot
      severity: warning
      area: durability
      cost: Constant disk writes, larger files and a slower start.
    because: >-
      it has no AOF, and with save "{rdb.save_points}" a write can stay unsaved for
      {persistence.loss_window}[[; {rdb.unsaved_changes:change} in the last {rdb.age} would be lost now]]
    next:
      - say: Turn the AOF on while it runs, and then in its file. That cuts the loss to about two seconds.
        run: CONFIG SET appendonly yes
    examples:
      fires: {rdb.enabled: true, rdb.save_points: 3600 1, persistence.loss_window: 1h}
      lookalike: {aof.enabled: true}
      lacks: [aof.enabled]

  - id: aof-never-synced
    about: With appendfsync no, the kernel decides when writes reach the disk.
    when: [node.primary, aof.enabled, aof.fsync == no]
    then:
      finds: A crash of the host loses the AOF's tail
      severity: warning
      area: durability
      cost: An fsync a second, which can stall writes on a slow disk.
    because: appendfsync is no, so about {persistence.loss_window} of writes are only in the kernel's cache
    next: [{say: Sync every second., run: CONFIG SET appendfsync everysec}]
    examples:
      fires: {aof.enabled: true, aof.fsync: "no", persistence.loss_window: 30s}
      lookalike: {aof.fsync: everysec}
      lacks: [aof.fsync]

  - id: replica-lagging
    about: Readers of a lagging replica miss new keys, and its promotion loses them.
    when: replicas.lag >= 10s
    then:
      finds: A replica is far behind
      severity: warning
      area: durability
      cost: A faster link or replica, or slower bulk writes. WAIT adds a round trip to each write that uses it.
    because: "its slowest replica is {replicas.lag} behind[[, with {replicas.behind} not acknowledged]]"
    next: ["Look for slow commands on the replica and for a saturated link. Follow writes that must survive with WAIT."]
    examples:
      fires: {replicas.lag: 40s}
      lookalike: {replicas.lag: 1s}
      lacks: [replicas.lag]

  - id: replica-link-down
    about: It serves old data, and its promotion loses every write since the link broke.
    when: link.down
    then:
      finds: A replica is cut off from its primary
      severity: critical
      area: durability
      cost: Reconnecting may take a full sync, which forks the primary and replaces the replica's data.
    because: "master_link_status is down[[, and has been for {link.down_for}]]"
    next: ["Find the cause in its log, such as masterauth, the network or a sync still under way. Check that the primary has the data first."]
    examples:
      fires: {link.down: true}
      lookalike: {link.down: false}
      lacks: [link.down]

  - id: min-replicas-unset
    about: A primary that is cut off goes on accepting writes, and drops them when it rejoins as a replica.
    when: [node.primary, replicas.count > 0, replicas.required == 0]
    then:
      finds: Nothing bounds the writes that a split brain loses
      severity: info
      area: durability
      cost: Writes are refused while no replica is in step; with one replica, that includes its restarts and its promotion.
    because: it has {replicas.count:replica}, and accepts writes that none receives
    next: [{say: Refuse writes when no replica is in step., run: CONFIG SET min-replicas-to-write 1}]
    examples:
      fires: {replicas.count: 2, replicas.required: 0}
      lookalike: {replicas.required: 1}
      lacks: [replicas.required]

  - id: min-replicas-unmet
    about: Every write gets NOREPLICAS. INFO shows the count of good replicas only while some are required.
    when:
      - node.primary
      - any: [known replicas.good, not known replicas.count]
      - replicas.good < replicas.required
    then:
      finds: Writes are refused for lack of replicas
      severity: critical
      area: durability
      cost: With a lower requirement, a failover can lose more writes.
    because: min-replicas-to-write is {replicas.required}, and it has {replicas.good:replica} in step
    next: ["Bring the replicas back, or lower min-replicas-to-write."]
    examples:
      fires: {replicas.good: 0, replicas.required: 1}
      lookalike: {replicas.good: 1}
      lacks: [replicas.required]
