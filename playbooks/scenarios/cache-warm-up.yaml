format: 1
about: A cache warm-up from 14:02 fills reply buffers, and a key with a 30-minute TTL is gone by 14:10.
cause: eviction
mechanism: client_buffers
key: cache:product:42
settings: {maxmemory-policy: allkeys-lru}
steps:
  - run: SET cache:product:42 value PX {30m}
  - fill: {prefix: "session:", keys: 12840, ttl: [2m 10s, 3m]}
  - wait: 1m
  - fill: {prefix: "cache:page:", keys: 300000}
  - limit_memory: {spare_bytes: 1000000}
  - wait: 1m
  # 14:00
  - snapshot
  - repeat: {times: 41, run: "DEL cache:page:{n}"}
  - wait: 2m
  # The warm-up pipelines its reads, and takes the replies more slowly than they come.
  - hold_replies: 25000000
  - wait: 2m
  - hold_replies: 52966500
  - evict_until_gone
  - hold_replies: 0
  - wait: 6m
