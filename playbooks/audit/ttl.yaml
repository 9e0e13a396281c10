# What does the sample say of deadlines and sizes?
format: 1
when: node.owns_data
given: {node.owns_data: true}
rules:
  - id: ttls-missing
    about: >-
      Some keys have no TTL under a prefix where most have one, or that is named like a cache or a session store.
      A plain SET drops a TTL, and INCR or HSET on an expired key makes one without.
    when: sample.missing_ttls > 0
    then:
      finds: Keys that should expire have no TTL
      severity: warning
      area: ttl
      cost: A change to the writers, and one pass of EXPIRE with jitter over the keys that exist.
    because: keys have no TTL under {sample.missing_ttl_prefixes}
    next: ["Set the TTL in the same command or transaction as the write, and update with SET ... KEEPTTL."]
    examples:
      fires: {sample.missing_ttls: 40, sample.missing_ttl_prefixes: "session:*"}
      lookalike: {sample.missing_ttls: 0}
      lacks: [sample.missing_ttls]

  - id: cache-without-ttls
    about: Keys without a TTL leave a cache only by eviction, so it fills up and stays full.
    when: [pure_cache, sample.keys >= 100, sample.lasting_share > 0.5]
    then:
      finds: Most keys can leave only by eviction
      severity: info
      area: ttl
      cost: A miss each time that a TTL runs out.
    because: "{sample.lasting_share} of the keys have no TTL, under {sample.lasting_prefixes}"
    next: ["Give cache entries a TTL, and move keys that must stay to a server that does not evict."]
    examples:
      fires:
        {memory.limited: true, policy.scope: all, sample.keys: 1000, sample.lasting_share: 0.9,
         sample.lasting_prefixes: "page:*"}
      lookalike: {policy.scope: none}
      lacks: [sample.lasting_share]

  - id: deadlines-bunched
    about: Keys that were written together with one TTL go together, which looks like a flush and stampedes the source.
    when: sample.bunched >= 100
    then:
      finds: Many keys will expire in the same second
      severity: warning
      area: ttl
      cost: Some entries live a little longer than others.
    because: >-
      about {sample.bunched:key} under {sample.bunch_prefix}, {sample.bunch_share} of those with a TTL, expire within
      one second, {sample.bunch_in} from now
    next: ["Add a random tenth to each TTL."]
    examples:
      fires: {sample.bunched: 80000, sample.bunch_prefix: "page:*", sample.bunch_share: 0.9, sample.bunch_in: 1h}
      lookalike: {sample.bunched: 30}
      lacks: [sample.bunched]

  - id: expired-backlog
    about: The expiry cycle tolerates a tenth of dead keys. More of them take memory from live keys, which are evicted.
    when:
      any:
        - [sample.stale >= 50, sample.stale_share >= 0.2]
        - [known expiry.stale_share, expiry.stale_share >= 0.25]
    then:
      finds: Expired keys are piling up in memory
      severity: warning
      area: ttl
      cost: More of the main thread's time goes to expiry, which adds latency.
    because: >-
      keys are past their deadline and still in memory[[; SCAN met {sample.stale} ({sample.stale_share} of the
      sample)]][[; the server's own estimate is {expiry.stale_share}]]
    next: [{say: Make the expiry cycle work harder., run: CONFIG SET active-expire-effort 5}]
    examples:
      fires: {sample.stale: 400, sample.stale_share: 0.4}
      lookalike: {sample.stale_share: 0.08}
      lacks: [sample.stale]

  - id: big-keys-block
    about: Freeing a large collection stalls the server, at worst for long enough to start a failover.
    when: [sample.biggest_bytes >= 1048576, not lazyfree.all]
    then:
      finds: Big keys are freed on the main thread
      severity: warning
      area: ttl
      cost: Memory comes back a moment later, so a burst can evict a few more keys.
    because: >-
      a {sample.biggest_type} under {sample.biggest_prefix} takes {sample.biggest_bytes}, and these are off:
      {lazyfree.off}
    next: ["Set those to yes, or split the key."]
    examples:
      fires:
        {sample.biggest_bytes: 90000000, sample.biggest_type: hash, sample.biggest_prefix: "index:*",
         lazyfree.all: false, lazyfree.off: lazyfree-lazy-expire}
      lookalike: {lazyfree.all: true}
      lacks: [lazyfree.all]
