format: 1
about: The host loses power before the end of the AOF has reached the disk.
cause: failover_restore
mechanism: lost_aof_tail
key: order:77
settings: {appendonly: "yes"}
steps:
  - fill: {prefix: "user:", keys: 500}
  - sync_disk
  - run: SET order:77 value
  - snapshot
  - wait: 1s
  - power_cut
  - wait: 2m
  - start
