format: 1
about: A cluster slot is given to another node without its keys.
cause: failover_restore
mechanism: slot_moved
key: order:77
nodes: [first, second]
cluster: true
steps:
  - fill: {prefix: "user:", keys: 500}
  - wait: 1h
  - run: SET order:77 value
  - snapshot
  - wait: 5m
  - on: second
  - take_slot
