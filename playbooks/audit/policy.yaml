# Does the eviction policy suit the data?
format: 1
when: memory.limited
given:
  {memory.limited: true, memory.limit: 1000000, node.owns_data: true, policy.name: allkeys-lru, policy.scope: all,
   policy.order: lru}
rules:
  - id: volatile-policy-few-ttls
    about: A volatile policy evicts only keys with a TTL. When those are few it takes them all, and then refuses writes.
    when: [policy.scope == volatile, keys.count >= 100, keys.ttl_share < 0.25]
    then:
      finds: Few keys can be evicted, so all of those will be
      severity: warning
      area: policy
      cost: Under allkeys-lru any key can go, including those that were given no TTL so that they would stay.
    because: "{policy.name} evicts only keys with a TTL, and {keys.ttl_share} of {keys.count:key} have one"
    next:
      - say: Give cache entries a TTL or, if every key can be rebuilt, let any be evicted.
        run: CONFIG SET maxmemory-policy allkeys-lru
    examples:
      fires: {policy.name: volatile-lru, policy.scope: volatile, keys.count: 5000, keys.ttl_share: 0.02}
      lookalike: {keys.ttl_share: 0.9}
      lacks: [keys.ttl_share]

  - id: noeviction-near-limit
    about: At the limit noeviction refuses writes, and a key that was never stored looks like one that vanished.
    when: [policy.scope == none, memory.used_share >= 0.85]
    then:
      finds: Writes will be refused when memory is full
      severity: critical
      area: policy
      cost: A higher limit needs memory on the host. An evicting policy loses old keys instead of new writes.
    because: >-
      it uses {memory.used} of its {memory.limit} maxmemory ({memory.used_share}) under noeviction[[, and has refused
      {writes.refused:command}]]
    next: ["Raise maxmemory or remove data. If this is a cache, choose allkeys-lru."]
    examples:
      fires: {policy.scope: none, memory.used: 900000, memory.used_share: 0.9}
      lookalike: {memory.used_share: 0.5}
      lacks: [memory.used_share]

  - id: random-eviction-hit-rate-falling
    about: Random eviction takes hot keys as readily as cold ones. The hit rate now is ten points under its mean.
    when: [node.owns_data, policy.order == random, evictions.total > 0, hit_rate.fall >= 0.1]
    then:
      finds: Eviction is random and the hit rate is falling
      severity: warning
      area: policy
      cost: A little more CPU for each eviction. It gains nothing if all keys are read equally often.
    because: >-
      the hit rate is {hit_rate.now}, down from {hit_rate.before} since the counters began; {policy.name} has evicted
      {evictions.total:key}[[, and evicts {evictions.per_second} a second now]]
    next: ["Use the lru or lfu policy of the same family, which keeps the keys that are read."]
    examples:
      fires: {policy.order: random, evictions.total: 900, hit_rate.fall: 0.3, hit_rate.now: 0.6, hit_rate.before: 0.9}
      lookalike: {policy.order: lru}
      lacks: [hit_rate.fall]

  - id: eviction-samples-low
    about: With one or two samples, the choice of a victim is close to random.
    when: [policy.scope != none, policy.order != random, policy.samples <= 2]
    then:
      finds: Eviction compares too few keys to spare the hot ones
      severity: warning
      area: policy
      cost: A little more CPU for each eviction.
    because: maxmemory-samples is {policy.samples} under {policy.name}
    next: [{say: Go back to the default., run: CONFIG SET maxmemory-samples 5}]
    examples:
      fires: {policy.samples: 1}
      lookalike: {policy.order: random}
      lacks: [policy.samples]

  - id: eviction-samples-high
    about: Past ten samples the choice barely improves, and every eviction holds up the command that caused it.
    when: [policy.scope != none, policy.order != random, policy.samples > 20]
    then:
      finds: Each eviction compares more keys than it gains from
      severity: info
      area: policy
      cost: A slightly less exact choice of victim.
    because: maxmemory-samples is {policy.samples} under {policy.name}
    next: [{say: Lower it., run: CONFIG SET maxmemory-samples 10}]
    examples:
      fires: {policy.samples: 64}
      lookalike: {policy.samples: 10}
      lacks: [policy.samples]

  - id: lfu-never-forgets
    about: Without decay, keys that were once popular outrank every new key, so the newest are evicted first.
    when: [policy.order == lfu, any: [policy.lfu_decay_minutes == 0, policy.lfu_decay_minutes >= 1440]]
    then:
      finds: LFU counters hardly decay, so new keys go first
      severity: warning
      area: policy
      cost: Keys that are read in rare bursts lose their rank between them.
    because: lfu-decay-time is {policy.lfu_decay_minutes} under {policy.name}
    next: [{say: Go back to the default., run: CONFIG SET lfu-decay-time 1}]
    examples:
      fires: {policy.order: lfu, policy.lfu_decay_minutes: 0}
      lookalike: {policy.order: lru}
      lacks: [policy.lfu_decay_minutes]

  - id: lfu-factor-extreme
    about: At 0 the counter is full after 250 reads; far above 100 it barely moves. Either way, keys look alike.
    when: [policy.order == lfu, any: [policy.lfu_log_factor == 0, policy.lfu_log_factor > 100]]
    then:
      finds: LFU counters cannot tell warm keys from hot ones
      severity: warning
      area: policy
      cost: Existing counters keep their values until they decay.
    because: lfu-log-factor is {policy.lfu_log_factor} under {policy.name}
    next: [{say: Go back to the default., run: CONFIG SET lfu-log-factor 10}]
    examples:
      fires: {policy.order: lfu, policy.lfu_log_factor: 0}
      lookalike: {policy.lfu_log_factor: 10}
      lacks: [policy.lfu_log_factor]

  - id: locks-can-be-evicted
    about: An evicted lock can be taken by a second holder. Locks have TTLs, so volatile policies pick them too.
    when: [node.owns_data, evicting, sample.evictable_locks > 0]
    then:
      finds: Locks share a server with eviction
      severity: warning
      area: policy
      cost: A second server, and a second connection in each client. Another database of this one does not help.
    because: "{policy.name} may evict keys that are named like locks, under {sample.lock_prefixes}"
    next: ["Keep locks on a server with noeviction."]
    examples:
      fires: {sample.evictable_locks: 3, sample.lock_prefixes: "lock:*"}
      lookalike: {policy.scope: none}
      lacks: [sample.evictable_locks]

  - id: queues-can-be-evicted
    about: Eviction takes a queue whole, with every job in it. A queue is rare in a sample, so its commands count too.
    when:
      - node.owns_data
      - evicting
      - any: [sample.evictable_queues > 0, [policy.scope == all, commands.queue_reads > 0]]
    then:
      finds: Queues share a server with eviction
      severity: warning
      area: policy
      cost: A second server. Under a volatile policy, writes are refused once no key with a TTL is left.
    because: >-
      {policy.name} may evict a whole queue[[; the sample has some under {sample.queue_prefixes}]][[; consumers have
      made {commands.queue_reads:call} to BLPOP, XREADGROUP and the like]]
    next: ["Keep queues on a server with noeviction, or without a TTL under a volatile policy."]
    examples:
      fires: {sample.evictable_queues: 0, commands.queue_reads: 40}
      lookalike: {policy.scope: volatile}
      lacks: [commands.queue_reads]
