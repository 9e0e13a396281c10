format: 1
about: A key is past its deadline and still in memory, which proves that it expired.
cause: ttl
mechanism: expired
key: otp:7731
steps:
  - fill: {prefix: "user:", keys: 500}
  # Stands in for a large keyspace, where the active cycle needs minutes for a pass.
  - run: DEBUG SET-ACTIVE-EXPIRE 0
  - run: SET otp:7731 value PX {1m}
  - wait: 2m
