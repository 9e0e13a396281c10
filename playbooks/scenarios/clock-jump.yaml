format: 1
about: The server's clock is stepped two hours ahead, and a lock expires early.
cause: ttl
mechanism: clock_jumped
key: lock:billing
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: SET lock:billing value PX {30m}
  - snapshot
  - wait: 1m
  - jump_clock: 2h
  - wait: 1m
