format: 1
about: Keys that were written together with one TTL expire together.
cause: ttl
mechanism: expired
steps:
  - fill: {prefix: "user:", keys: 500}
  - fill: {prefix: "cache:", keys: 3000, ttl: [5m, 5m]}
  - snapshot
  - wait: 5m
  - wait: 5m
