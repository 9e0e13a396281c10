format: 1
about: A session with five minutes to live is asked for after ten.
cause: ttl
mechanism: expired
key: session:9
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: SET session:9 value PX {5m}
  - snapshot
  - wait: 5m
  - repeat: {times: 20, run: "DEL user:{n}"}
  - wait: 5m
