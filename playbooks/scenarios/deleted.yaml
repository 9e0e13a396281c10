format: 1
about: A client deletes a key long before its deadline.
cause: delete
mechanism: command
key: cart:9
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: SET cart:9 value PX {30m}
  - snapshot
  - wait: 5m
  - run: DEL cart:9
