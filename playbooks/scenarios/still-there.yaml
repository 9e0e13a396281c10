format: 1
about: The key is where it should be.
cause: present
mechanism: unchanged
key: cart:9
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: SET cart:9 value PX {30m}
  - snapshot
  - wait: 5m
