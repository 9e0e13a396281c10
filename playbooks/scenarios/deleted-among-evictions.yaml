format: 1
about: A client deletes a key while thousands are evicted; only the recording tells them apart.
cause: delete
mechanism: command
key: cart:9
settings: {maxmemory-policy: volatile-ttl}
steps:
  - run: SET cart:9 value PX {7days}
  - limit_memory: {spare_bytes: 2000000}
  - record
  - wait: 5m
  - fill: {prefix: "page:", keys: 6000, value_bytes: 1000, ttl: [1h, 2h]}
  - run: DEL cart:9
