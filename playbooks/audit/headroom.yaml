# Is there room under the limit, and room for the limit on the host?
format: 1
given:
  {memory.limited: true, memory.limit: 1000000, memory.used: 500000, memory.used_share: 0.5, host.memory: 2000000,
   policy.name: allkeys-lru, policy.scope: all}
rules:
  - id: memory-near-limit
    about: Eviction goes by maxmemory, however much memory the host has free.
    when: [evicting, nearly_full]
    then:
      finds: Memory is at the limit where keys are evicted
      severity: warning
      area: headroom
      cost: More memory, or more misses from shorter TTLs. A cache that is meant to run full needs neither.
    because: >-
      it uses {memory.used} of its {memory.limit} maxmemory ({memory.used_share}) under {policy.name}[[, whatever is
      free of the host's {host.memory}]][[; {evictions.total:key} evicted so far]][[, {evictions.per_second} a second
      now]]
    next: ["Raise maxmemory, add a shard, or shorten TTLs so that keys expire before they are evicted."]
    examples:
      fires: {memory.used_share: 0.97}
      lookalike: {memory.used_share: 0.6}
      lacks: [memory.used_share]

  - id: evicted-despite-room
    about: A large reply or a batch can fill memory for a moment, and leave no trace but the counter and the peak.
    when: [evictions.total > 0, not nearly_full]
    then:
      finds: Keys were evicted, though there is room now
      severity: info
      area: headroom
      cost: Room for spikes stands idle between them.
    because: >-
      {evictions.total:key} evicted[[ within the last {node.uptime}]]; it uses {memory.used} now[[, and peaked at
      {memory.peak}]][[ against a maxmemory of {memory.limit}]]
    next:
      - say: Find the spike with a recorder, and then cap its source or leave room for it.
        run: keycase watch {connection} --trigger eviction -o rec
    examples:
      fires: {evictions.total: 900}
      lookalike: {memory.used_share: 0.99}
      lacks: [evictions.total]

  - id: no-memory-limit
    about: Without maxmemory the policy never applies. The kernel ends the process instead, with all that is unsaved.
    when: not memory.limited
    then:
      finds: Nothing bounds memory but the OOM killer
      severity: warning
      area: headroom
      cost: At the limit the server evicts keys or refuses writes, as maxmemory-policy says.
    because: "maxmemory is 0; it uses {memory.used}[[ on a host with {host.memory}]]"
    next: ["Set maxmemory to half of the host's or container's memory, or to three quarters if the server never forks."]
    examples:
      fires: {memory.limited: false}
      lookalike: {memory.limited: true}
      lacks: [memory.limited]

  - id: limit-beyond-host
    about: The process needs more than maxmemory, for fragmentation and replicas' buffers, and the host needs some too.
    when: [memory.limited, host.limit_share > 0.9]
    then:
      finds: The host runs out of memory before the limit is reached
      severity: critical
      area: headroom
      cost: A larger host, or fewer keys. A limit under today's use evicts the difference at once.
    because: maxmemory is {memory.limit}, {host.limit_share} of the host's {host.memory}; it uses {memory.used}
    next: ["Lower maxmemory to half of the host's memory, or to three quarters if the server never forks."]
    examples:
      fires: {host.limit_share: 1.5}
      lookalike: {host.limit_share: 0.7}
      lacks: [host.limit_share]

  - id: no-room-for-fork
    about: A save, an AOF rewrite or a full sync forks, and each page that is written meanwhile is copied.
    when: [memory.limited, host.limit_share > 0.5, host.limit_share <= 0.9, forks]
    then:
      finds: A fork under heavy writes may not fit on the host
      severity: warning
      area: headroom
      cost: Memory that stands idle between forks. A server with few writes can do with less.
    because: >-
      maxmemory is {memory.limit}, {host.limit_share} of the host's {host.memory}, and copy-on-write can double
      it[[; the last fork copied {fork.last_copied}]]
    next: ["Keep maxmemory at half of the host's memory or less."]
    examples:
      fires: {host.limit_share: 0.75, aof.enabled: true}
      lookalike: {aof.enabled: false, rdb.enabled: false, replicas.count: 0, node.primary: true}
      lacks: [host.limit_share]

  - id: fragmentation
    about: maxmemory does not count the holes between allocations, and the kernel does. A small server's ratio is noise.
    when: [memory.fragmentation >= 1.5, memory.wasted >= 67108864]
    then:
      finds: The process holds far more memory than its data needs
      severity: warning
      area: headroom
      cost: Defragmenting takes up to a quarter of the main thread by default, and needs a build with jemalloc.
    because: it holds {memory.resident}, {memory.fragmentation} times what it uses; {memory.wasted} is lost
    next: [{say: "Defragment, or fail over and restart it.", run: CONFIG SET activedefrag yes}]
    examples:
      fires: {memory.fragmentation: 2.4, memory.wasted: 900000000, memory.resident: 1500000000}
      lookalike: {memory.fragmentation: 9, memory.wasted: 8000000}
      lacks: [memory.wasted]

  - id: client-buffers-unbounded
    about: Replies that wait for a slow client count against maxmemory. By default nothing limits an ordinary client's.
    when: [memory.limited, buffers.unbounded]
    then:
      finds: One slow client can fill memory with its replies
      severity: info
      area: headroom
      cost: A client that passes the limit is disconnected, and its reply is lost.
    because: client-output-buffer-limit is 0 for {buffers.unbounded_classes} clients, and nothing caps their total
    next:
      - say: Best, cap all clients together; maxmemory-clients is {buffers.cap} now.
        run: CONFIG SET maxmemory-clients 10%
      - say: Limit each client of such a class.
        run: CONFIG SET client-output-buffer-limit "normal 64mb 0 0"
    examples:
      fires: {buffers.unbounded: true, buffers.unbounded_classes: normal}
      lookalike: {buffers.unbounded: false}
      lacks: [buffers.unbounded]

  - id: client-buffers-large
    about: Buffers that take a fifth of maxmemory push out that much data.
    when: [memory.limited, buffers.limit_share >= 0.2, buffers.used >= 4194304]
    then:
      finds: Client buffers take the place of keys
      severity: warning
      area: headroom
      cost: A client that is disconnected loses its pending replies.
    because: clients' buffers hold {buffers.used}, {buffers.limit_share} of maxmemory
    next: [{say: "Find the clients with the largest tot-mem, and make them read faster or ask for less.", run: CLIENT LIST}]
    examples:
      fires: {buffers.limit_share: 0.4, buffers.used: 400000000}
      lookalike: {buffers.limit_share: 0.02}
      lacks: [buffers.used]

  - id: cluster-skew
    about: Each node evicts by its own limit, so the fullest does while the cluster as a whole has room.
    when:
      - cluster.sharded
      - cluster.skew >= 1.5
      - any: [cluster.excess_share >= 0.1, cluster.excess >= 268435456]
    then:
      finds: One primary holds much more than the others
      severity: warning
      area: headroom
      cost: Moving slots takes bandwidth, and blocks on each big key. Keys that share a hash tag cannot be parted.
    because: >-
      it uses {memory.used} for {cluster.slots:slot}, {cluster.skew} times the other primaries' mean of
      {cluster.others_used}
    next: ["Look for a big key or a crowded hash tag, and otherwise move slots away from it."]
    examples:
      fires: {cluster.sharded: true, cluster.skew: 3, cluster.excess_share: 0.3, cluster.slots: 5461, cluster.others_used: 9}
      lookalike: {cluster.skew: 1.1}
      lacks: [cluster.skew]
