format: 1
about: A deleted key comes back with an older RDB file.
cause: present
mechanism: resurrected
key: token:revoked
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: SET token:revoked value PX {1day}
  - run: SAVE
  - snapshot
  - wait: 1m
  - run: DEL token:revoked
  - snapshot
  - wait: 5m
  - crash
  - start
