# Conditions that several audit rules share.
format: 1
conditions:
  evicting: [memory.limited, policy.scope != none]
  # Its owner has accepted that any key may go.
  pure_cache: [memory.limited, policy.scope == all]
  nearly_full: [memory.limited, memory.used_share >= 0.9]
  saves_nothing: [not aof.enabled, not rdb.enabled]
  forks:
    any: [aof.enabled, rdb.enabled, replicas.count > 0, not node.primary]
  recorded: [events.published, events.subscribed]
