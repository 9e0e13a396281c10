format: 1
when: unless question.mass
given:
  {key.gone: true, sighting.exists: true, restart.happened: false, evictions.at_most: 0, record.when: 0,
   record.source: rec, removals.when: 0,
   removals.commands: 41 DEL, flush.when: 0, flush.command: FLUSHDB}
conditions:
  # SET, COPY and RESTORE replace a key without counting as a removal.
  may_have_been_replaced:
    any: [key.type_changed, [key.present, not key.gone, unless writes.at_most == 0]]
  # Commands are counted on the primary, and a writable replica takes its own.
  lost_by_a_replica: [replica.lacks_it, replica.had_it]
rules:
  - id: delete-recorded
    about: A record that only a client's command can leave.
    when: [lost, any: [record.kind == command, [record.only_clients_write_so, unless key.may_have_migrated]]]
    then: {supports: delete, confidence: proven, basis: record, rank: 100, mechanism: command}
    because: "a client's [[{record.command} ]]command removed it {record.when} ({record.source})[[, sent by {removal.actor}]]"
    examples:
      fires: {record.kind: command}
      lookalike: {record.kind: unattributed}
      lacks: [record.kind]

  - id: delete-emptied
    about: A collection goes with its last member. 
    when: [lost, record.kind == emptied]
    then: {supports: delete, confidence: proven, basis: record, rank: 100, mechanism: emptied}
    because: "it went with a client's {record.command} {record.when} ({record.source}), as a collection does with its last member"
    examples:
      fires: {record.kind: emptied, record.command: HDEL}
      lookalike: {record.kind: fields_expired}
      lacks: [record.kind]

  - id: delete-renamed
    about: RENAME takes the key away with its TTL.
    when: [lost, record.kind == renamed]
    then: {supports: delete, confidence: proven, basis: record, rank: 100, mechanism: renamed}
    because: "a client renamed it[[ to {record.target}]] {record.when} ({record.source})"
    examples:
      fires: {record.kind: renamed}
      lookalike: {record.kind: moved}
      lacks: [record.kind]

  - id: delete-moved
    about: MOVE and SWAPDB take the key to another database.
    when: [lost, any: [record.kind == moved, record.kind == swapped]]
    then: {supports: delete, confidence: proven, basis: record, rank: 100, mechanism: moved}
    because: "a client moved it out of this database[[ to {record.target}]] {record.when} ({record.source})"
    examples:
      fires: {record.kind: moved}
      lookalike: {record.kind: renamed}
      lacks: [record.kind]

  - id: delete-overwritten
    about: RENAME, COPY or RESTORE onto a key, or a value of another type, replaces it.
    when: [lost, record.kind == overwritten]
    then: {supports: delete, confidence: proven, basis: record, rank: 100, mechanism: overwritten}
    because: "a client's {record.command} replaced it {record.when} ({record.source})"
    examples:
      fires: {record.kind: overwritten, record.command: SET}
      lookalike: {record.kind: renamed}
      lacks: [record.kind]

  - id: delete-past-deadline
    about: A deadline that has already passed removes a key at once.
    when: [lost, any: [record.kind == past_deadline, expired_by_command]]
    then: {supports: delete, confidence: proven, basis: record, rank: 100, mechanism: past_deadline}
    because: "a client gave it a deadline in the past {record.when} ({record.source})"
    examples:
      fires: {record.kind: past_deadline}
      lookalike: {record.kind: expired}
      lacks: [record.kind]

  - id: delete-field-past-deadline
    about: Valkey publishes HEXPIRE with a past time as an expiry; a real field TTL would have been recorded first.
    when: [lost, field_expired_by_command]
    then: {supports: delete, confidence: likely, basis: record, rank: 95, mechanism: past_deadline}
    because: "its last field had no TTL, and went as a client gave a field one {record.when} ({record.source})"
    examples:
      fires:
        {record.kind: fields_expired, server.calls_past_deadline_expiry: true, field_ttl_commands.seen: 1,
         deadline.current: true, deadline.on_fields: false, key.type: hash}
      lookalike: {deadline.on_fields: true}
      lacks: [field_ttl_commands.seen]

  - id: delete-flush-recorded
    about: A flush follows the key's last write in one record of both.
    when: [lost, record.kind == flushed, unless deadline.passed]
    then: {supports: delete, confidence: proven, basis: record, rank: 100, mechanism: flush}
    because: "a flush removed it {record.when} ({record.source})[[, sent by {removal.actor}]]"
    examples:
      fires: {record.kind: flushed}
      lookalike: {deadline.passed: true}
      lacks: [record.kind]

  - id: delete-flush-recorded-when-due
    about: The flush may have found the key already past its deadline.
    when: [lost, record.kind == flushed, deadline.passed]
    then: {supports: delete, confidence: possible, basis: record, rank: 60, mechanism: flush}
    because: "a flush removed it {record.when} ({record.source}), though its deadline of {deadline.at} may have come first"
    examples:
      fires: {record.kind: flushed, deadline.passed: true, deadline.at: 0}
      lookalike: {deadline.passed: false}
      lacks: [record.kind]

  - id: delete-targeted
    about: The slow log, MONITOR or an application's log shows a removing command that names the key.
    when: [unexplained, sighting.exists, known targeted.when, unless due, unless key.type_changed]
    then: {supports: delete, confidence: likely, rank: 85}
    because: "a {targeted.command}[[ from {removal.actor}]] named it {targeted.when} ({targeted.source})"
    examples:
      fires: {targeted.when: 0, targeted.command: DEL, targeted.source: slow log entry 4}
      lookalike: {deadline.passed: true}
      lacks: [targeted.when]

  - id: delete-targeted-perhaps-too-late
    about: Such a command may have found nothing to remove.
    when: [unexplained, known targeted.when]
    then: {supports: delete, confidence: possible, rank: 75}
    because: "a {targeted.command}[[ from {removal.actor}]] named it {targeted.when} ({targeted.source}), if it was still there"
    examples:
      fires: {targeted.when: 0, targeted.command: DEL, targeted.source: slow log entry 4}
      lookalike: {record.kind: evicted}
      lacks: [targeted.when]

  - id: delete-flush
    about: A flush of its database after a sighting would certainly have taken it, even if it is back.
    when: [certainly_flushed, not_expired_first, unless key.resurrected, unless may_have_been_refused]
    then: {supports: delete, confidence: likely, rank: 78, mechanism: flush}
    because: "a {flush.command}[[ from {removal.actor}]] emptied its database {flush.when}"
    examples:
      fires: {flushes.at_least: 1, flush.hit: true}
      lookalike: {flush.hit: false}
      lacks: [flushes.at_least]

  - id: delete-flush-undated
    about: A flush was counted, recently enough to fall in the stretch.
    when: [unexplained, not known record.kind, flushes.expected >= 0.01, unless not flush.hit]
    then: {supports: delete, confidence: possible, rank: 62, mechanism: flush}
    because: "a {flush.command}[[ from {removal.actor}]] ran {flush.when}[[, and the database holds {server.keys:key} now]]"
    examples:
      fires: {flushes.expected: 0.2}
      lookalike: {flushes.expected: 0.0001}
      lacks: [flushes.expected]

  - id: delete-moved-by-count
    about: It was here, it is now in another database, and MOVE or SWAPDB ran in between.
    when:
      - unexplained
      - sighting.by_evidence
      - copy.kind == other_database
      - any: [[moves.seen > 0, not copy.was_there_before], swaps.at_least > 0]
    then: {supports: delete, confidence: likely, rank: 80, mechanism: moved}
    because: it is now {copy.place}, and a client ran MOVE or SWAPDB in between
    examples:
      fires: {sighting.by_evidence: true, copy.kind: other_database, copy.place: in database 3, swaps.at_least: 1}
      lookalike: {swaps.at_least: 0}
      lacks: [copy.kind]

  - id: delete-swapped-by-count
    about: SWAPDB ran after it was seen. It names neither its databases in the counts nor any key in an event.
    when: [lost, not known record.kind, sighting.by_evidence, swaps.at_least > 0]
    then: {supports: delete, confidence: possible, rank: 58, mechanism: moved}
    because: a client ran SWAPDB after it was seen
    examples:
      fires: {sighting.by_evidence: true, swaps.at_least: 1}
      lookalike: {swaps.at_least: 0}
      lacks: [swaps.at_least]

  - id: delete-new-type
    about: A key cannot change its type, so it was replaced, or it went and was made again.
    when: [unexplained, key.type_changed, not_due, eviction_remote, no_wipe_in_question]
    then: {supports: delete, confidence: likely, rank: 70, mechanism: overwritten}
    because: it was a {key.type} and is now a {key.new_type}
    examples:
      fires: {key.type_changed: true, key.type: hash, key.new_type: string, deadline.passed: false}
      lookalike: {deadline.passed: true}
      lacks: [deadline.passed]

  - id: delete-new-type-among-rivals
    about: It may also have expired or been evicted before the new value came.
    when: [unexplained, key.type_changed]
    then: {supports: delete, confidence: possible, rank: 56, mechanism: overwritten}
    because: it was a {key.type} and is now a {key.new_type}
    examples:
      fires: {key.type_changed: true, key.type: hash, key.new_type: string}
      lookalike: {key.type_changed: false}
      lacks: [key.type_changed]

  - id: delete-by-elimination
    about: It was seen, it was not due, and neither eviction nor a change of dataset is a serious rival.
    when:
      - unexplained
      - sighting.exists
      - unless key.type_changed
      - unless removals.none_recorded
      - not_due
      - unless may_have_been_shortened
      - unless: [deadline.on_fields, unless field_expiries.seen == 0]
      - unless: [removals.seen == 0, known removals.at_most, expiries.seen > 0, not deadline.current]
      - any: [removals.seen > 0, ttl_commands.seen > 0, counters.reset, known record.kind, not known removals.at_most]
      - any: [sighting.by_evidence, not known copy.kind]
      - unless may_have_been_refused
      - unless key.may_have_migrated
      - unless: [reloads.seen > 0, removals.seen == 0, not known record.kind, unless promotion.happened]
      - eviction_remote
      - no_wipe_in_question
    then: {supports: delete, confidence: likely, rank: 60}
    because: >-
      it was not due to expire and eviction is no serious rival[[, yet {record.source} removes it
      {record.when}]][[; clients ran {removals.commands} {removals.when}]]
    examples:
      fires: {deadline.passed: false, removals.seen: 25, sighting.by_evidence: true}
      lookalike: {ttl_commands.seen: 1, expiries.seen: 60}
      lacks: [deadline.passed]

  - id: delete-counted
    about: Removing commands ran, and expiry does not come first.
    when:
      - unexplained
      - removals.seen > 0
      - any: [not_due, expiries.seen == 0]
    then: {supports: delete, confidence: possible, rank: 40}
    because: "clients ran {removals.commands} {removals.when}"
    examples:
      fires: {removals.seen: 2, deadline.passed: false}
      lookalike: {deadline.passed: true}
      lacks: [removals.seen]

  - id: delete-uncounted
    about: EXPIRE with a past deadline removes a key too, and RESETSTAT hides the deletes before it.
    when:
      - unexplained
      - any: [ttl_commands.seen > 0, counters.reset]
      - any: [not_due, expiries.seen == 0]
    then: {supports: delete, confidence: possible, rank: 39}
    because: a client may have removed it without a counted delete, by EXPIRE or before a reset of the counters
    examples:
      fires: {counters.reset: true, deadline.passed: false}
      lookalike: {deadline.passed: true}
      lacks: [counters.reset]

  - id: delete-open-as-a-field-expired
    about: A delete that directly follows the expiry of one field is published as the expiry of the last one is.
    when: [lost, record.may_be_a_command]
    then: {leaves_open: delete}
    because: only if a client deleted it in the instant after one of its fields expired
    examples:
      fires: {record.may_be_a_command: true}
      lookalike: {record.may_be_a_command: false}
      lacks: [record.may_be_a_command]

  - id: delete-open-as-an-expiry
    about: Valkey publishes a deadline in the past as an expiry.
    when: [lost, any: [may_have_expired_by_command, field_may_have_expired_by_command]]
    then: {leaves_open: delete}
    because: only if a client gave it a deadline in the past
    examples:
      fires: {record.kind: expired, server.calls_past_deadline_expiry: true, ttl_commands.seen: 4}
      lookalike: {ttl_commands.seen: 0}
      lacks: [server.calls_past_deadline_expiry]

  - id: delete-none-counted
    about: No command that can remove a key ran. Commands inside scripts and transactions are counted too.
    when: [removals.at_most == 0, unless may_have_been_replaced, unless record.kind != unattributed, unless lost_by_a_replica]
    then: {rules_out: delete}
    because: no command that can remove a key ran {removals.when}
    examples:
      fires: {removals.at_most: 0}
      lookalike: {key.type_changed: true}
      lacks: [removals.at_most]

  - id: delete-none-recorded
    about: A source that records removals by name covered the whole stretch, and no flush was counted.
    when:
      - removals.none_recorded
      - flushes.at_most == 0
      - unless may_have_been_replaced
      - not known record.kind
      - unless lost_by_a_replica
      # A script can keep its commands out of the AOF.
      - unless: [deadline.passed, not due, not restart.happened]
    then: {rules_out: delete}
    because: its removal by a client would have been recorded, and was not
    examples:
      fires: {removals.none_recorded: true, flushes.at_most: 0}
      lookalike: {flushes.at_most: 1}
      lacks: [flushes.at_most]

  - id: delete-open-counted
    about: Commands that can remove a key ran, and the server does not record which keys they named.
    when: removals.seen > 0
    then: {leaves_open: delete}
    because: "clients ran {removals.commands} {removals.when}"
    examples:
      fires: {removals.seen: 41}
      lookalike: {removals.seen: 0}
      lacks: [removals.seen]

  - id: delete-open-flush
    about: A flush was counted at some time.
    when: flushes.seen > 0
    then: {leaves_open: delete}
    because: a {flush.command} ran {flush.when}
    examples:
      fires: {flushes.seen: 1}
      lookalike: {flushes.seen: 0}
      lacks: [flushes.seen]

  - id: delete-open-unlikely
    about: Only an overwrite, EXPIRE with a past deadline, or a command that the counters missed, is left.
    when: [removals.seen == 0, any: [unless removals.at_most == 0, may_have_been_replaced]]
    then: {leaves_open: delete}
    because: no delete was counted {removals.when}, but that does not exclude every way for a client to remove it
    examples:
      fires: {removals.seen: 0, removals.at_most: 3}
      lookalike: {removals.at_most: 0}
      lacks: [removals.seen]

  - id: delete-by-emptying
    about: Only commands that take members ran.
    when: removals.kind == emptied
    then: {explains: delete, mechanism: emptied, rank: 60}
    because: a collection goes with its last member
    next: ["Treat a missing collection as an empty one: Redis keeps no empty hash, list, set or sorted set."]
    examples:
      fires: {removals.kind: emptied}
      lookalike: {removals.kind: command}
      lacks: [removals.kind]

  - id: delete-by-renaming
    about: Only commands that move keys ran.
    when: removals.kind == renamed
    then: {explains: delete, mechanism: renamed, rank: 60}
    because: ""
    next: ["Search the clients for RENAME, MOVE and MIGRATE; the value is probably under its new name."]
    examples:
      fires: {removals.kind: renamed}
      lookalike: {removals.kind: command}
      lacks: [removals.kind]

  - id: delete-by-past-deadline
    about: No delete ran, but EXPIRE or its kin did.
    when: [any: [record.kind == past_deadline, [removals.seen == 0, ttl_commands.seen > 0]]]
    then: {explains: delete, mechanism: past_deadline, rank: 60}
    because: "a TTL of zero or less, or a deadline in the past, removes a key at once"
    next: ["Look for a duration passed to EXPIREAT, or a computed TTL that can be zero or negative."]
    examples:
      fires: {removals.seen: 0, ttl_commands.seen: 1}
      lookalike: {removals.seen: 3}
      lacks: [ttl_commands.seen]

  - id: delete-by-command
    about: The usual case. The server does not record who deleted a key.
    when: key.gone
    then: {explains: delete, mechanism: command, rank: 0}
    because: ""
    next:
      - Find the code that deletes such keys[[, starting with {removal.actor}]]; cache invalidation and clean-up jobs are the usual ones.
      - Give each service its own ACL user, so that only the key's owner can delete it.
    examples:
      fires: {}
      lookalike: {key.gone: false}
      lacks: [key.gone]
