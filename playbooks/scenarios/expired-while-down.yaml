format: 1
about: The server comes back with all its data, but after a key's deadline.
cause: ttl
mechanism: expired_while_down
key: session:9
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: SET session:9 value PX {5m}
  - run: SAVE
  - snapshot
  - crash
  - wait: 5m
  - wait: 10m
  - start
  - wait: 1m
