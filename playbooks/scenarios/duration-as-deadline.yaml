format: 1
about: A client passes a duration to EXPIREAT, which takes it for a time in 1970.
cause: delete
mechanism: past_deadline
# Valkey counts a deadline in the past as an expiry.
cause_on_valkey: ttl
key: session:9
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: SET session:9 value
  - snapshot
  - wait: 5m
  - run: EXPIREAT session:9 3600
