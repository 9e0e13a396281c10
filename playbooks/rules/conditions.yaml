# Conditions that several rules share. `not X` holds when X is known to be false; `unless X` also when it is unknown.
format: 1
conditions:
  # It went, and it is not simply on another node or back from an older copy.
  lost:
    - key.gone
    - unless key.resurrected
    - unless: [key.migrated, key.present]
  # No record names the cause.
  unexplained:
    - lost
    - any: [not known record.kind, record.kind == unattributed]
  # The user may remember a write that stored nothing.
  may_have_been_refused: [not sighting.by_evidence, refusals.expected >= 0.01]

  due: [deadline.passed, unless expiries.at_most == 0, unless expiries.none_recorded]
  not_due:
    any: [not deadline.passed, expiries.at_most == 0, expiries.none_recorded]
  # EXPIRE or its kin ran, unseen, while keys were expiring.
  may_have_been_shortened:
    - ttl_commands.seen > 0
    - expiries.seen > 0
    - unless deadline.current
    - unless expiries.none_recorded
  # Valkey publishes EXPIRE with a past time as `expired`; a real change of TTL would have been recorded first.
  expired_by_command:
    - record.kind == expired
    - server.calls_past_deadline_expiry
    - deadline.current
    - unless deadline.users_word
    - any: [not deadline.exists, [not deadline.passed, deadline.life_left > 2s]]
    - ttl_commands.seen > 0
    - not known clock.jump
  # The same, where nothing shows its deadline. One call is accounted for by a TTL that it was seen to get.
  may_have_expired_by_command:
    - record.kind == expired
    - server.calls_past_deadline_expiry
    - unless ttl_commands.seen == 0
    - unless deadline.passed
    - unless: [deadline.current, not known deadline.passed, ttl_commands.seen == 1]
    - not known clock.jump
  # Valkey does the same with HEXPIRE and a hash's last field.
  field_expired_by_command:
    - record.kind == fields_expired
    - server.calls_past_deadline_expiry
    - field_ttl_commands.seen > 0
    - deadline.current
    - not deadline.on_fields
    - key.type == hash
  field_may_have_expired_by_command:
    - record.kind == fields_expired
    - server.calls_past_deadline_expiry
    - unless field_ttl_commands.seen == 0
  # An unseen write may have cut its TTL, and a flush, an eviction or a reload cleared it before any expiry was counted.
  may_have_lingered:
    - unless deadline.current
    - any:
        - [flushes.seen > 0, unless writes.at_most <= flushes.seen]
        - [evictions.seen > 0, ttl_commands.seen > 0]
        - [reloads.seen > 0, ttl_commands.seen > 0]
  not_expired_first: unless deadline.order != after

  eviction_remote:
    any:
      - evictions.at_most == 0
      - evictions.none_recorded
      - evictions.own
      - not eviction.eligible
      - record.eviction_writes_otherwise
      # An earlier run may have had a limit, and a burst of removals that nothing counted looks like it.
      - [not memory.limited, unless evictions.seen > 0, unless: [not known evictions.seen, record.alike >= 20]]
      - [evictions.seen == 0, memory.peak_share < 0.9, not counters.reset, memory.limit_change == none,
         not restart.happened, not promotion.happened]
      - [known evictions.at_most, removals.odds >= 10, eviction.chance_at_most < 0.02]

  may_have_been_flushed:
    - not known record.kind
    - any: [[flushes.seen > 0, unless not flush.hit], swaps.seen > 0]
  certainly_flushed: [sighting.exists, not known record.kind, flushes.at_least > 0, flush.hit]

  survived_restart:
    - unless restart.count > 1
    - any:
        - restart.aof_kept
        - [restart.loaded == rdb, restart.file_has_key]
        - [restart.loaded == rdb, restart.saved_since_sighting, unless not restart.file_has_key]
        - [restart.loaded == rdb, not restart.unsaved_at_sighting]
  restarted_after_sighting: [restart.happened, restart.after_sighting, not known record.kind]
  certainly_restarted_empty: [restarted_after_sighting, restart.loaded == nothing]
  # Nothing shows which node had it, and slots were changing hands.
  may_have_changed_node: [slot_moves.seen > 0, not sighting.by_evidence]
  # No restart or change of primary can have taken it.
  dataset_steady:
    any:
      - known record.kind
      - - any: [not restart.happened, survived_restart]
        - any: [unless promotion.happened, promotion.kept_key]
        - unless promotion.undated
        - unless: [reloads.seen > 0, not known promotion.happened]
        - unless resync.foreign
        - unless key.migrated
        - unless may_have_changed_node
  no_wipe_in_question: [dataset_steady, unless may_have_been_flushed]
