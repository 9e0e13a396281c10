format: 1
about: The writer's library puts a prefix before every name.
cause: elsewhere
mechanism: other_name
key: session:9
steps:
  - fill: {prefix: "user:", keys: 500}
  - wait: 2h
  - run: SET shop:session:9 value
