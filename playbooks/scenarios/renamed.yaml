format: 1
about: A job renames a key to archive it.
cause: delete
mechanism: renamed
key: report:today
steps:
  - fill: {prefix: "user:", keys: 500}
  - run: SET report:today value
  - snapshot
  - wait: 5m
  - run: RENAME report:today archive:1
