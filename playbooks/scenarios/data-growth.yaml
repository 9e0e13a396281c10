format: 1
about: An import fills the memory, and a session is among the keys that make room.
cause: eviction
mechanism: data_growth
key: session:9
settings: {maxmemory-policy: volatile-ttl}
steps:
  - run: SET session:9 value PX {30m}
  - fill: {prefix: "session:1", keys: 2000, ttl: [1h, 2h]}
  - limit_memory: {spare_bytes: 2000000}
  - snapshot
  - wait: 5m
  - fill: {prefix: "import:", keys: 8000, value_bytes: 1000, ttl: [1day, 2days]}
  - evict_until_gone
