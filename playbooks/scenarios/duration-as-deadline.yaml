format: 1
about: A client passes a duration to EXPIREAT, which takes it for a time in 1970.
cause: delete
mechanism: past_deadline
key: session:9
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: SET session:9 value
  - snapshot
  - wait: 5m
  - run: EXPIREAT session:9 3600
