format: 1
given: {question.mass: false, key.gone: true, restart.when: 0, promotion.when: 0}
conditions:
  lost_or_many: {any: [lost, question.mass]}
  # For many keys, a restart or failover only explains a fall that is not known to be small.
  took_enough: unless mass.lost_share < 0.1
  restart_in_question: [restart.happened, not known record.kind, unless survived_restart]
rules:
  - id: restart-empty
    about: A restart that loaded nothing, after a sighting, would certainly have taken the key, even if it is back.
    when: [certainly_restarted_empty, not_expired_first, unless key.resurrected]
    then: {supports: failover_restore, confidence: likely, rank: 80, mechanism: restart_without_data}
    because: >-
      the server started again {restart.when}[[ after {restart.previous_end}]] and loaded
      nothing[[; it had held {restart.keys_before:key}]]
    examples:
      fires: {restart.happened: true, restart.after_sighting: true, restart.loaded: nothing}
      lookalike: {deadline.order: before}
      lacks: [restart.after_sighting]

  - id: restart-without-persistence
    about: A server that saves nothing by itself restarted, and nothing shows that it loaded a file.
    when:
      - lost_or_many
      - took_enough
      - restarted_after_sighting
      - not restart.persists
      - not known restart.loaded
      - unless evictions.at_least > 0
      - not_expired_first
    then: {supports: failover_restore, confidence: likely, rank: 79, mechanism: restart_without_data}
    because: the server started again {restart.when}, with neither AOF nor save points
    examples:
      fires: {restart.happened: true, restart.after_sighting: true, restart.persists: false}
      lookalike: {restart.loaded: rdb}
      lacks: [restart.persists]

  - id: restart-from-older-snapshot
    about: The restart loaded an RDB file that was written before the key was.
    when:
      - lost_or_many
      - took_enough
      - restarted_after_sighting
      - restart.loaded == rdb
      - unless survived_restart
      - not_expired_first
      - any:
          - [not restart.saved_since_sighting, any: [not restart.file_has_key, restart.unsaved_at_sighting]]
          - [not restart.persists, restart.unsaved_at_sighting, unless restart.loaded_as_many]
          - restart.lost_share >= 0.5
    then: {supports: failover_restore, confidence: likely, rank: 79, mechanism: older_snapshot}
    because: >-
      the server started again {restart.when}[[ after {restart.previous_end}]] from an older RDB
      file[[ of {restart.keys_loaded:key}]][[; it had held {restart.keys_before:key}]]
    examples:
      fires:
        {restart.happened: true, restart.after_sighting: true, restart.loaded: rdb, restart.persists: false,
         restart.unsaved_at_sighting: true, restart.keys_loaded: 600, restart.keys_before: 700}
      lookalike: {restart.loaded_as_many: true}
      lacks: [restart.persists]

  - id: restart-with-shorter-aof
    about: The AOF that the restart loaded had lost its end.
    when:
      - lost_or_many
      - took_enough
      - restarted_after_sighting
      - restart.loaded == aof
      - not_expired_first
      - any: [not restart.aof_kept, [restart.lost_share >= 0.5, unless restart.aof_kept]]
    then: {supports: failover_restore, confidence: likely, rank: 79, mechanism: lost_aof_tail}
    because: the server started again {restart.when} from an AOF that lacks the latest writes
    examples:
      fires: {restart.happened: true, restart.after_sighting: true, restart.loaded: aof, restart.aof_kept: false}
      lookalike: {restart.aof_kept: true}
      lacks: [restart.aof_kept]

  - id: restart-in-the-stretch
    about: A restart is not by itself the cause, since the key may have survived it or gone before it.
    when:
      - lost_or_many
      - took_enough
      - restart_in_question
      - unless deadline.order == before
      - unless: [unless restart.count > 1, any: [restart.loaded == aof, restart.loaded_as_many], removals.at_least > 0, unless removals.none_recorded]
      - any: [sighting.exists, question.mass, unless evictions.at_least > 0]
    then: {supports: failover_restore, confidence: possible, rank: 70}
    because: the server started {restart.when}[[ after {restart.previous_end}]][[ and read {restart.keys_loaded:key} from its RDB file]]
    examples:
      fires: {restart.happened: true, sighting.exists: true}
      lookalike: {restart.aof_kept: true}
      lacks: [restart.happened]

  - id: failover-unreplicated-write
    about: Replication is asynchronous, so a promoted replica lacks the writes that had not reached it.
    when: [lost, not known record.kind, promotion.happened, not promotion.kept_key, not_expired_first]
    then: {supports: failover_restore, confidence: likely, rank: 80}
    because: >-
      a replica that had not received it became primary {promotion.when}[[, {promotion.bytes_behind}
      or more behind]]
    examples:
      fires: {promotion.happened: true, promotion.kept_key: false}
      lookalike: {promotion.kept_key: true}
      lacks: [promotion.kept_key]

  - id: failover-in-the-stretch
    about: Another node became primary, and nothing shows that the key had reached it.
    when:
      - lost_or_many
      - took_enough
      - not known record.kind
      - promotion.happened
      - unless promotion.kept_key
      - unless deadline.order == before
    then: {supports: failover_restore, confidence: possible, rank: 70}
    because: another node became primary {promotion.when}, and lacks any write that had not reached it
    examples:
      fires: {promotion.happened: true}
      lookalike: {promotion.kept_key: true}
      lacks: [promotion.happened]

  - id: failover-undated
    about: A role change leaves a trace but no date.
    when: [lost_or_many, took_enough, not known record.kind, promotion.undated]
    then: {supports: failover_restore, confidence: possible, rank: 48}
    because: this node has changed its role since it started, and nothing says when
    next: ["Date the role change from the server's or Sentinel's log, by adding -e with the log file."]
    examples:
      fires: {promotion.undated: true}
      lookalike: {promotion.undated: false}
      lacks: [promotion.undated]

  - id: resync-from-a-stranger
    about: A full resync drops a node's data for its primary's, with no flush counted and the same run id.
    when: [lost_or_many, not known record.kind, resync.foreign, unless deadline.order == before, unless due]
    then: {supports: failover_restore, confidence: likely, rank: 82, mechanism: full_resync}
    because: the node that held the data was made a replica of a server that never had it, and copied that server
    next: ["Find who sent REPLICAOF: the server's log names the client. Deny REPLICAOF to application users."]
    examples:
      fires: {resync.foreign: true}
      lookalike: {resync.foreign: false}
      lacks: [resync.foreign]

  - id: slot-moved-without-it
    about: A slot can be given to another node without its keys.
    when: [unexplained, key.migrated, sighting.by_evidence]
    then: {supports: failover_restore, confidence: possible, rank: 50, mechanism: slot_moved}
    because: its slot has moved to another node since it was seen
    examples:
      fires: {key.migrated: true, sighting.by_evidence: true}
      lookalike: {key.present: true}
      lacks: [key.migrated]

  - id: reload-and-nothing-else
    about: A resync or DEBUG RELOAD replaces the data within one run, and no command removed the key.
    when:
      - lost
      - not known record.kind
      - sighting.by_evidence
      - not restart.happened
      - unless promotion.happened
      - reloads.seen > 0
      - any: [removals.at_most == 0, [removals.none_recorded, flushes.at_most == 0]]
      - unless key.type_changed
    then: {supports: failover_restore, confidence: possible, rank: 24, mechanism: full_resync}
    because: a command that can replace the data (REPLICAOF, FAILOVER, DEBUG) ran, and none that removes a key
    examples:
      fires: {sighting.by_evidence: true, restart.happened: false, reloads.seen: 1, removals.at_most: 0}
      lookalike: {removals.at_most: 3}
      lacks: [reloads.seen]

  - id: dataset-unchanged
    about: The same run kept its role, and nothing reloaded or swapped its data. A run id alone would not show that.
    when:
      - not restart.happened
      - not promotion.happened
      - unless resync.foreign
      - unless key.migrated
      - unless may_have_changed_node
      - unless reloads.seen > 0
      - unless swaps.seen > 0
    then: {rules_out: failover_restore}
    because: same run and role, no resync
    examples:
      fires: {restart.happened: false, promotion.happened: false}
      lookalike: {reloads.seen: 1}
      lacks: [promotion.happened]

  - id: dataset-removal-recorded
    about: A restart or failover leaves no record of the keys that it loses.
    when: [lost, record.kind == unattributed, record.certain]
    then: {rules_out: failover_restore}
    because: the running server removed it
    examples:
      fires: {record.kind: unattributed, record.certain: true}
      lookalike: {record.certain: false}
      lacks: [record.kind]

  - id: dataset-open-survived
    about: There was a restart or failover, and the key came through it.
    when: [any: [[restart.happened, survived_restart], [promotion.happened, promotion.kept_key]]]
    then: {leaves_open: failover_restore}
    because: there was a restart or failover, but the data that it kept should have held the key
    examples:
      fires: {restart.happened: true, restart.aof_kept: true}
      lookalike: {restart.aof_kept: false}
      lacks: [restart.happened]

  - id: dataset-open-restart
    about: There was a restart.
    when: restart.happened
    then: {leaves_open: failover_restore}
    because: the server started {restart.when}
    examples:
      fires: {restart.happened: true}
      lookalike: {restart.happened: false}
      lacks: [restart.happened]

  - id: dataset-open-reload
    about: REPLICAOF, FAILOVER and DEBUG RELOAD can replace the data and keep the run id.
    when: [not restart.happened, any: [reloads.seen > 0, swaps.seen > 0]]
    then: {leaves_open: failover_restore}
    because: no restart, but a command that can replace the data (REPLICAOF, DEBUG, SWAPDB) has run
    examples:
      fires: {restart.happened: false, reloads.seen: 1}
      lookalike: {reloads.seen: 0}
      lacks: [reloads.seen]

  - id: dataset-open-slot-moves
    about: A slot can be given to another node without its keys.
    when: may_have_changed_node
    then: {leaves_open: failover_restore}
    because: cluster slots have changed hands, and a slot can move without its keys
    examples:
      fires: {slot_moves.seen: 2, sighting.by_evidence: false}
      lookalike: {sighting.by_evidence: true}
      lacks: [slot_moves.seen]

  - id: dataset-by-split-brain
    about: An old primary takes writes until it learns of the new one, and then drops them.
    when: [promotion.split_brain]
    then: {explains: failover_restore, mechanism: split_brain, rank: 90}
    because: the old primary went on acting as one
    next: ["Set min-replicas-to-write 1 and min-replicas-max-lag, so that a cut-off primary refuses writes."]
    examples:
      fires: {promotion.split_brain: true}
      lookalike: {promotion.split_brain: false}
      lacks: [promotion.split_brain]

  - id: dataset-by-unreplicated-write
    about: The usual loss in a failover.
    when: [any: [promotion.happened, promotion.undated], unless restart_in_question]
    then: {explains: failover_restore, mechanism: unreplicated_write, rank: 80}
    because: ""
    next:
      - Replay the writes from just before the failover from their source.
      - Bound the loss with min-replicas-to-write, and follow writes that must survive with WAIT.
    examples:
      fires: {promotion.happened: true}
      lookalike: {promotion.happened: false}
      lacks: [promotion.happened]

  - id: dataset-by-older-snapshot
    about: An RDB file holds only what was there at the last save.
    when: restart.loaded == rdb
    then: {explains: failover_restore, mechanism: older_snapshot, rank: 70}
    because: ""
    next: ["Turn on the AOF with CONFIG SET appendonly yes and then in redis.conf; a restart with it newly on starts empty."]
    examples:
      fires: {restart.loaded: rdb}
      lookalike: {restart.loaded: aof}
      lacks: [restart.loaded]

  - id: dataset-by-lost-aof-tail
    about: With appendfsync everysec, a host that fails loses up to two seconds of writes.
    when: restart.loaded == aof
    then: {explains: failover_restore, mechanism: lost_aof_tail, rank: 70}
    because: ""
    next: ["Check the disk and appendfsync; for writes that must survive a host's failure, use always or WAITAOF."]
    examples:
      fires: {restart.loaded: aof}
      lookalike: {restart.loaded: rdb}
      lacks: [restart.loaded]

  - id: dataset-by-empty-start
    about: No persistence, no volume, another `dir`, or an AOF that was switched on by a restart.
    when: restart.happened
    then: {explains: failover_restore, mechanism: restart_without_data, rank: 0}
    because: ""
    next:
      - Check that persistence is on, and that `dir` is the same folder as before and outlives the container.
      - Find why it restarted, in its log and the kernel's; add those files with -e.
    examples:
      fires: {restart.happened: true}
      lookalike: {restart.happened: false}
      lacks: [restart.happened]
