format: 1
about: Keys come and go, and their number holds.
cause: present
mechanism: routine_turnover
steps:
  - fill: {prefix: "product:", keys: 3000}
  - fill: {prefix: "session:", keys: 60, ttl: [3m, 5m]}
  - snapshot
  - wait: 5m
  - fill: {prefix: "session:1", keys: 60, ttl: [1h, 2h]}
  - wait: 5m
