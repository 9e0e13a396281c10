format: 1
about: A full server that may not evict turns a write away, and the client does not check.
cause: never_written
mechanism: write_refused
key: order:77
steps:
  - fill: {prefix: "order:1", keys: 2000, value_bytes: 1000}
  - limit_memory: {spare_bytes: -1000000}
  - wait: 1m
  - snapshot
  - wait: 1m
  - run: SET order:77 value
  - wait: 1m
