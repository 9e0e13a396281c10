format: 1
about: A framework clears its cache with FLUSHDB, in the database that also holds a queue.
cause: delete
mechanism: flush
key: queue:mail
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: RPUSH queue:mail job
  - snapshot
  - wait: 5m
  - run: FLUSHDB
  - fill: {prefix: "cache:", keys: 20}
