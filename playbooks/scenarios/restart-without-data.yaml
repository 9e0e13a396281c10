format: 1
about: A server without persistence is killed and comes back empty.
cause: failover_restore
mechanism: restart_without_data
key: session:9
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: SET session:9 value PX {1h}
  - snapshot
  - wait: 5m
  - crash
  - start
  - wait: 1m
