format: 1
about: The old primary takes a write after a failover, and drops it when it rejoins.
cause: failover_restore
mechanism: split_brain
key: order:77
nodes: [primary, replica]
steps:
  - on: replica
  - follow: primary
  - on: primary
  - fill: {prefix: "user:", keys: 500}
  - wait: 1h
  - snapshot
  - wait: 1m
  - on: replica
  - promote
  - snapshot
  - wait: 5s
  - on: primary
  - run: SET order:77 value
  - snapshot
  - wait: 5s
  - follow: replica
  - on: replica
