format: 1
about: A hash without a TTL goes with the last of its expiring fields.
cause: ttl
mechanism: fields_expired
key: cart:9
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: HSET cart:9 item 1
  - run: HPEXPIRE cart:9 {5m} FIELDS 1 item
  - snapshot
  - wait: 5m
  - wait: 5m
