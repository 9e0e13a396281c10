format: 1
about: A client moves a key to another database.
cause: delete
mechanism: moved
key: order:77
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: SET order:77 value
  - snapshot
  - wait: 5m
  - run: MOVE order:77 3
