format: 1
about: Someone lowers maxmemory, and most keys go at once.
cause: eviction
mechanism: limit_lowered
settings: {maxmemory-policy: allkeys-lru}
steps:
  - fill: {prefix: "cache:", keys: 8000, value_bytes: 1000}
  - limit_memory: {spare_bytes: 5000000}
  - snapshot
  - wait: 5m
  - limit_memory: {spare_bytes: -6000000}
