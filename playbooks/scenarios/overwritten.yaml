format: 1
about: A second service writes a string over a hash of the same name.
cause: delete
mechanism: overwritten
key: profile:9
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: HSET profile:9 plan free
  - snapshot
  - wait: 5m
  - run: SET profile:9 value
