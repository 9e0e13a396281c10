format: 1
about: A crash brings back the last RDB file, which is older than the key.
cause: failover_restore
mechanism: older_snapshot
key: order:77
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: SAVE
  - wait: 10m
  - run: SET order:77 value
  - fill: {prefix: "order:1", keys: 100}
  - snapshot
  - wait: 5m
  - crash
  - start
