format: 1
about: A replica that has been cut off for a while is promoted.
cause: failover_restore
mechanism: unreplicated_write
key: order:77
nodes: [primary, replica]
steps:
  - on: replica
  - follow: primary
  - on: primary
  - fill: {prefix: "user:", keys: 500}
  - wait: 1h
  - on: replica
  - cut_link
  - on: primary
  - run: SET order:77 value
  - snapshot
  - wait: 1m
  - crash
  - on: replica
  - promote
