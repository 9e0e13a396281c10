format: 1
about: The write never reaches the server, as a recording shows.
cause: never_written
mechanism: no_write_recorded
key: order:77
steps:
  - wait: 1m
  - record
  - fill: {prefix: "user:", keys: 500}
  - wait: 10m
