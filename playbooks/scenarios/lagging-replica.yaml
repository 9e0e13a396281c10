format: 1
about: A client reads from a replica whose link is down.
cause: elsewhere
mechanism: lagging_replica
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
  - wait: 1m
  - on: primary
  - run: SET order:77 value
  - on: replica
