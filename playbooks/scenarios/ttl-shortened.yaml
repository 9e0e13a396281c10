format: 1
about: A second writer passes milliseconds where seconds are meant.
cause: ttl
mechanism: shortened
key: session:9
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: SET session:9 value PX {30m}
  - snapshot
  - wait: 1m
  - run: SET session:9 value PX {1800ms}
  - wait: 9m
