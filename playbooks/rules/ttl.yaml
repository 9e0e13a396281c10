format: 1
when: unless question.mass
given: {key.gone: true, restart.happened: false, evictions.at_most: 0, expiries.when: 0, record.when: 0, record.source: rec}
rules:
  - id: ttl-caught-in-memory
    about: A key past its deadline stays in memory until something reaps it, and MEMORY USAGE can see it there.
    when: [lost, record.kind == lingering]
    then: {supports: ttl, confidence: proven, basis: record, rank: 100}
    because: "it was still in memory past its deadline {record.when} ({record.source})"
    examples:
      fires: {record.kind: lingering}
      lookalike: {record.kind: evicted}
      lacks: [record.kind]

  - id: ttl-recorded
    about: The primary publishes `expired` only for a key whose deadline has passed.
    when: [lost, record.kind == expired, unless expired_by_command, unless may_have_expired_by_command]
    then: {supports: ttl, confidence: proven, basis: record, rank: 100}
    because: "the server reported its expiry {record.when} ({record.source})"
    examples:
      fires: {record.kind: expired}
      lookalike: {record.kind: unattributed}
      lacks: [record.kind]

  - id: ttl-recorded-among-ttl-commands
    about: Valkey also publishes `expired` when a client gives a key a deadline in the past.
    when: [lost, may_have_expired_by_command, unless expired_by_command]
    then: {supports: ttl, confidence: likely, basis: record, rank: 90}
    because: "the server reported its expiry {record.when} ({record.source}), as it also would for a deadline in the past"
    examples:
      fires: {record.kind: expired, server.calls_past_deadline_expiry: true, ttl_commands.seen: 4}
      lookalike: {deadline.passed: true}
      lacks: [server.calls_past_deadline_expiry]

  - id: ttl-last-field-recorded
    about: A hash goes with its last field, and that is published as `hexpired` and then `del`.
    when: [lost, record.kind == fields_expired, unless record.may_be_a_command, unless field_may_have_expired_by_command]
    then: {supports: ttl, confidence: proven, basis: record, rank: 100, mechanism: fields_expired}
    because: "its last field expired {record.when} ({record.source})"
    next: [Check the field TTLs that the writer sets with HEXPIRE or HSETEX; the key's own TTL does not show them.]
    examples:
      fires: {record.kind: fields_expired}
      lookalike: {record.kind: emptied}
      lacks: [record.kind]

  - id: ttl-last-field-recorded-among-deletes
    about: >-
      A hash that loses one field and is deleted in the same instant sends the same events, and so on Valkey does one
      whose last field gets a deadline in the past. Both are rare.
    when: [lost, any: [record.may_be_a_command, field_may_have_expired_by_command], unless field_expired_by_command]
    then: {supports: ttl, confidence: likely, basis: record, rank: 90, mechanism: fields_expired}
    because: "it went as a field expired {record.when} ({record.source}), so that was probably its last"
    next: [Check the field TTLs that the writer sets with HEXPIRE or HSETEX; the key's own TTL does not show them.]
    examples:
      fires: {record.may_be_a_command: true}
      lookalike: {record.may_be_a_command: false}
      lacks: [record.may_be_a_command]

  - id: ttl-before-its-removal
    about: It lingered past a deadline that nothing changed, and eviction or a flush only cleared it away.
    when:
      - lost
      - any: [record.kind == evicted, record.kind == flushed]
      - deadline.order == before
      - deadline.current
      - unless deadline.users_word
    then: {supports: ttl, confidence: likely, rank: 75}
    because: its deadline passed at {deadline.at}, before it was cleared from memory {record.when}
    examples:
      fires: {record.kind: evicted, deadline.order: before, deadline.current: true, deadline.at: 0}
      lookalike: {deadline.order: unclear}
      lacks: [deadline.order]

  - id: ttl-deadline-passed
    about: Its deadline came before it was missed, and nothing else is likely to have taken it sooner.
    when:
      - unexplained
      - due
      - not known targeted.when
      - unless: [counters.reset, expiries.seen == 0, removals.seen > 0, not known record.kind]
      - any: [record.dated, eviction_remote, eviction.chance_at_most < 0.1]
      - any: [no_wipe_in_question, deadline.order == before]
    then: {supports: ttl, confidence: likely, rank: 70}
    because: "its deadline passed at {deadline.at}[[, and {record.source} removes it {record.when}]]"
    examples:
      fires: {deadline.passed: true, deadline.at: 0}
      lookalike: {expiries.at_most: 0}
      lacks: [deadline.passed]

  - id: ttl-deadline-passed-among-rivals
    about: Its deadline came, but something else may have taken it first.
    when: [unexplained, due]
    then: {supports: ttl, confidence: possible, rank: 57}
    because: its deadline passed at {deadline.at}, if nothing took it sooner
    examples:
      fires: {deadline.passed: true, deadline.at: 0}
      lookalike: {deadline.passed: false}
      lacks: [deadline.passed]

  - id: ttl-due-and-unreaped
    about: Nothing looked for it, and no client can read a key past its deadline even while it stays in memory.
    when: [lost, not known record.kind, not known key.present, deadline.passed, not due, deadline.current]
    then: {supports: ttl, confidence: possible, rank: 64}
    because: its deadline passed at {deadline.at}; no expiry was recorded, so it may not have been reaped yet
    examples:
      fires: {deadline.passed: true, deadline.at: 0, deadline.current: true, expiries.none_recorded: true}
      lookalike: {key.present: false}
      lacks: [deadline.passed]

  - id: ttl-dropped-unreaped
    about: A flush or a reload clears a key that lingers past its deadline, and no expiry is counted.
    when:
      - lost
      - not known record.kind
      - deadline.passed
      - not due
      - any: [[flushes.at_least > 0, deadline.order == before], [reloads.seen > 0, removals.at_most == 0]]
    then: {supports: ttl, confidence: possible, rank: 63}
    because: its deadline passed at {deadline.at}, and a flush or a reload may only have cleared it away
    examples:
      fires: {deadline.passed: true, deadline.at: 0, expiries.at_most: 0, flushes.at_least: 1, deadline.order: before}
      lookalike: {expiries.at_most: 5}
      lacks: [deadline.passed]

  - id: ttl-counting-down
    about: A transcript shows its TTL running out and then a miss, with no times.
    when: [unexplained, deadline.countdown <= 1m, not known deadline.passed]
    then: {supports: ttl, confidence: possible, rank: 65}
    because: it had only {deadline.countdown} left when it was last seen
    examples:
      fires: {deadline.countdown: 2s}
      lookalike: {deadline.countdown: 30m}
      lacks: [deadline.countdown]

  - id: ttl-shortened
    about: It was not due, but keys expired and nothing else removed any, so a later write must have cut its TTL.
    when:
      - unexplained
      - not deadline.passed
      - not key.type_changed
      - expiries.at_least > 0
      - removals.seen == 0
      - known removals.at_most
      - eviction_remote
      - no_wipe_in_question
    then: {supports: ttl, confidence: likely, rank: 60, mechanism: shortened}
    because: >-
      {expiries.at_least:key} expired {expiries.when} and no command removed any, so a later write
      probably gave it a short TTL
    next:
      - Look for a writer that sets a shorter TTL, or passes milliseconds where seconds are meant.
    examples:
      fires: {deadline.passed: false, key.type_changed: false, expiries.at_least: 3, removals.seen: 0, removals.at_most: 1}
      lookalike: {removals.seen: 1}
      lacks: [removals.seen]

  - id: ttl-last-field
    about: Hash fields expired, and no command removed a hash.
    when:
      - unexplained
      - key.type == hash
      - deadline.on_fields
      - field_expiries.seen > 0
      - unless due
      - removals.seen == 0
      - eviction_remote
      - no_wipe_in_question
    then: {supports: ttl, confidence: likely, rank: 72, mechanism: fields_expired}
    because: "{field_expiries.seen:hash field} expired and no command removed a hash"
    next: [Check the field TTLs that the writer sets with HEXPIRE or HSETEX; the key's own TTL does not show them.]
    examples:
      fires: {key.type: hash, deadline.on_fields: true, field_expiries.seen: 2, removals.seen: 0}
      lookalike: {key.type: string}
      lacks: [field_expiries.seen]

  - id: ttl-last-field-among-rivals
    about: Hash fields expired, and this key may have been a hash that lost its last one.
    when:
      - unexplained
      - deadline.on_fields
      - field_expiries.seen > 0
      - any: [key.type == hash, expiries.at_most == 0]
    then: {supports: ttl, confidence: possible, rank: 45, mechanism: fields_expired}
    because: "{field_expiries.seen:hash field} expired, and a hash goes with its last field"
    examples:
      fires: {key.type: hash, deadline.on_fields: true, field_expiries.seen: 2}
      lookalike: {field_expiries.seen: 0}
      lacks: [field_expiries.seen]

  - id: ttl-only-expiries
    about: Keys expired and no command removed any. Its own TTL is not known.
    when: [unexplained, expiries.seen > 0, removals.seen == 0, unless not deadline.passed]
    then: {supports: ttl, confidence: possible, rank: 25}
    because: "{expiries.seen:key} expired {expiries.when}, and its TTL is not known"
    examples:
      fires: {expiries.seen: 60, removals.seen: 0}
      lookalike: {removals.seen: 4}
      lacks: [expiries.seen]

  - id: ttl-none-expired
    about: >-
      expired_keys stood still. A key whose known deadline passed may still have lingered until something else
      removed it, and hash fields are counted apart.
    when: [expiries.at_most == 0, unless deadline.passed, unless deadline.on_fields, unless may_have_lingered]
    then: {rules_out: ttl}
    because: no key expired {expiries.when}
    examples:
      fires: {expiries.at_most: 0}
      lookalike: {deadline.passed: true}
      lacks: [expiries.at_most]

  - id: ttl-none-recorded
    about: A source that records expiries covered the whole stretch.
    when: [expiries.none_recorded, unless deadline.passed, unless deadline.on_fields, unless may_have_lingered]
    then: {rules_out: ttl}
    because: its expiry would have been recorded, and was not
    examples:
      fires: {expiries.none_recorded: true}
      lookalike: {deadline.on_fields: true}
      lacks: [expiries.none_recorded]

  - id: ttl-not-due-by-record
    about: Every change of its TTL was recorded, and the last deadline had not come.
    when:
      - deadline.current
      - not deadline.passed
      - unless deadline.on_fields
      - unless record.kind == expired
      - unless: [record.kind == unattributed, record.may_be_later]
    then: {rules_out: ttl}
    because: its recorded TTL had not run out[[ (deadline {deadline.at})]]
    examples:
      fires: {deadline.current: true, deadline.passed: false}
      lookalike: {deadline.current: false}
      lacks: [deadline.passed]

  - id: ttl-not-its-form
    about: The lazyfree settings decide whether the server writes DEL or UNLINK for an expiry.
    when: record.only_clients_write_so
    then: {rules_out: ttl}
    because: this server does not write {record.command} for an expiry
    examples:
      fires: {record.only_clients_write_so: true, record.command: DEL}
      lookalike: {record.only_clients_write_so: false}
      lacks: [record.only_clients_write_so]

  - id: ttl-open-if-unmarked
    about: While aof-timestamp-enabled is off, records seem to be from the last second that was marked.
    when: [not deadline.passed, record.kind == unattributed, record.may_be_later]
    then: {leaves_open: ttl}
    because: only if time marks were off, so that the record is from after its deadline of {deadline.at}
    examples:
      fires: {deadline.passed: false, record.kind: unattributed, record.may_be_later: true, deadline.at: 0}
      lookalike: {record.may_be_later: false}
      lacks: [record.may_be_later]

  - id: ttl-open-if-shortened
    about: SET with EX, EXPIRE and GETEX replace a TTL; a plain SET clears it; other writes keep it; RENAME carries it.
    when: not deadline.passed
    then: {leaves_open: ttl}
    because: only if a later write set an earlier deadline
    examples:
      fires: {deadline.passed: false}
      lookalike: {deadline.passed: true}
      lacks: [deadline.passed]

  - id: ttl-open-unknown-deadline
    about: Keys expired, and nothing shows this one's TTL.
    when: [expiries.seen > 0, not known deadline.passed]
    then: {leaves_open: ttl}
    because: "{expiries.seen:key} expired {expiries.when}; its TTL is not known"
    examples:
      fires: {expiries.seen: 5}
      lookalike: {deadline.passed: false}
      lacks: [expiries.seen]

  - id: ttl-open-lingering
    about: It was due, but the server counted no expiry.
    when: [deadline.passed, not due]
    then: {leaves_open: ttl}
    because: its deadline passed at {deadline.at}, but no expiry was counted, so something else removed it
    examples:
      fires: {deadline.passed: true, deadline.at: 0, expiries.at_most: 0}
      lookalike: {expiries.at_most: 9}
      lacks: [deadline.passed]

  - id: ttl-by-clock-jump
    about: Deadlines are absolute, so a clock that jumps ahead expires keys early.
    when: [known clock.jump, unless clock.jump < deadline.life_left]
    then: {explains: ttl, mechanism: clock_jumped, rank: 90}
    because: the server's clock jumped {clock.jump} ahead of the observer's
    next: ["Check the host's time service, and make it slew the clock and not step it."]
    examples:
      fires: {clock.jump: 2h, deadline.life_left: 30m}
      lookalike: {clock.jump: 5s}
      lacks: [clock.jump]

  - id: ttl-while-down
    about: Deadlines keep running while a server is down.
    when: [restart.happened, restart.after_sighting, deadline.order != after]
    then: {explains: ttl, mechanism: expired_while_down, rank: 80}
    because: the server started again {restart.when}, too late for it
    next: ["TTLs run on while a server is down, so expect misses after any outage longer than the TTL."]
    examples:
      fires: {restart.happened: true, restart.after_sighting: true, restart.when: 0, deadline.order: before}
      lookalike: {deadline.order: after}
      lacks: [deadline.order]

  - id: ttl-ordinary
    about: The usual case, and the usual misunderstanding.
    when: key.gone
    then: {explains: ttl, mechanism: expired, rank: 0}
    because: ""
    next:
      - >-
        If it should have lived longer, check the TTL and its unit in the writer. Reads, HSET, INCR and RPUSH do not
        renew a TTL; EXPIRE, GETEX and SET with EX do.
    examples:
      fires: {}
      lookalike: {key.gone: false}
      lacks: [key.gone]
