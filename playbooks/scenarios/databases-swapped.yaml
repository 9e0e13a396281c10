format: 1
about: A deployment swaps the live database with an empty one.
cause: delete
mechanism: swapped
steps:
  - fill: {prefix: "product:", keys: 3000}
  - snapshot
  - wait: 5m
  - run: SWAPDB 0 1
