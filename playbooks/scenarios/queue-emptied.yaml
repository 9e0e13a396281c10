format: 1
about: A worker takes a list's last job, and the list goes with it.
cause: delete
mechanism: emptied
key: queue:mail
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: RPUSH queue:mail first second
  - snapshot
  - wait: 5m
  - repeat: {times: 2, run: "LPOP queue:mail"}
