format: 1
about: REPLICAOF is sent to the wrong server, which drops its data for an empty one's.
cause: failover_restore
mechanism: full_resync
key: order:77
nodes: [production, spare]
steps:
  - fill: {prefix: "user:", keys: 500}
  - wait: 1h
  - run: SET order:77 value
  - snapshot
  - wait: 5m
  - follow: spare
