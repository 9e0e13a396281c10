format: 1
about: A load balancer spreads clients over two servers that share nothing.
cause: elsewhere
mechanism: other_node
key: session:9
nodes: [first, second]
steps:
  - on: second
  - run: SET session:9 value
  - wait: 2h
  - on: first
  - share_address: second
