format: 1
about: The writer uses database 3 and the reader database 0.
cause: elsewhere
mechanism: other_database
key: session:9
steps:
  - fill: {prefix: "user:", keys: 500}
  - wait: 2h
  - run: SELECT 3
  - run: SET session:9 value
