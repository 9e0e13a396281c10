# How sure could `why` be about a key that nobody had looked at, on a server where several causes are at work?
# The highest confidence that holds is reported, with that rule's first step. Among equals the later rule wins.
format: 1
given: {node.owns_data: true}
rules:
  - id: ready-counters
    about: Counters show that some key went, and not which.
    when: node.owns_data
    then: {allows: [ttl, eviction, delete], confidence: possible}
    because: the counters name no key
    next:
      - &record
        say: run a recorder, whose events name the key.
        run: keycase watch {connection} --enable-notifications -o rec
    examples:
      fires: {}
      lookalike: {node.owns_data: false}
      lacks: [node.owns_data]

  - id: ready-undated-aof
    about: An AOF writes an expiry as it writes a DEL. Only a time tells whether the deadline had passed.
    when: [aof.enabled, aof.can_have_timestamps, not aof.timestamps]
    then: {allows: [ttl], confidence: possible}
    because: the AOF has the deadline, and not the time of the removal
    next: [{say: "date the AOF's records, at a few bytes a second.", run: CONFIG SET aof-timestamp-enabled yes}]
    examples:
      fires: {aof.enabled: true, aof.can_have_timestamps: true, aof.timestamps: false}
      lookalike: {aof.can_have_timestamps: false}
      lacks: [aof.timestamps]

  - id: ready-dated-aof
    about: A removal that is dated after the deadline is most probably the expiry.
    when: [aof.enabled, aof.timestamps]
    then: {allows: [ttl], confidence: likely}
    because: until its next rewrite, the AOF has the deadline and the time of the removal
    next: [*record]
    examples:
      fires: {aof.enabled: true, aof.timestamps: true}
      lookalike: {aof.enabled: false}
      lacks: [aof.timestamps]

  - id: ready-aof-eviction
    about: An AOF writes an eviction as it writes a DEL, so it tells only where evictions far outnumber clients' calls.
    when: [aof.enabled, evicting, evictions.per_removal >= 10]
    then: {allows: [eviction], confidence: likely}
    because: until its next rewrite, the AOF has the removal, and evictions far outnumber clients' deletes
    next: [*record]
    examples:
      fires: {aof.enabled: true, memory.limited: true, policy.scope: all, evictions.per_removal: 50}
      lookalike: {evictions.per_removal: 2}
      lacks: [evictions.per_removal]

  - id: ready-aof-delete
    about: Where nothing is evicted, the removal of a key that was not due is a client's.
    when: [aof.enabled, not evicting]
    then: {allows: [delete], confidence: likely}
    because: until its next rewrite, the AOF has the command, and no eviction can be taken for it
    next: [*record]
    examples:
      fires: {aof.enabled: true, memory.limited: false}
      lookalike: {memory.limited: true, policy.scope: all}
      lacks: [aof.enabled]

  - id: ready-recorder
    about: An event names the key and the cause. INFO shows that someone subscribes to a pattern, and not who or to which.
    when: recorded
    then: {allows: [ttl, eviction, delete], confidence: proven}
    because: its events are published, provided that the subscriber to them is keycase watch
    examples:
      fires: {events.published: true, events.subscribed: true}
      lookalike: {events.subscribed: false}
      lacks: [events.published]

  - id: ready-info-only
    about: INFO forgets all but the latest start, and a role change leaves no date.
    when: node.owns_data
    then: {allows: [failover_restore], confidence: possible}
    because: INFO dates only the latest restart, and no log file is known to date a failover or resync
    next: [*record]
    examples:
      fires: {}
      lookalike: {node.owns_data: false}
      lacks: [node.owns_data]

  - id: ready-log
    about: A restart or failover is the cause only if the key was there before it.
    when: log.kept
    then: {allows: [failover_restore], confidence: possible}
    because: the log dates each restart, failover and resync, but does not show that a key was there before
    next: [*record]
    examples:
      fires: {log.kept: true}
      lookalike: {log.kept: false}
      lacks: [log.kept]

  - id: ready-recorded-write
    about: No event names the keys that a restart or a failover took, so this cause is inferred.
    when: recorded
    then: {allows: [failover_restore], confidence: likely}
    because: a recording shows the key's write, and the restart or failover after it
    examples:
      fires: {events.published: true, events.subscribed: true}
      lookalike: {events.subscribed: false}
      lacks: [events.published]
