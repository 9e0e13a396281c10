# Warnings, gaps, and the steps that would settle an unsure verdict (`explains: unknown`).
format: 1
given: {question.mass: false, key.present: false, command.connection: -u redis://cache, command.key: k, command.match: k}
rules:
  - id: urgent-intrusion
    about: Attacks on open servers flush the data, change where the server saves, plant keys and load modules.
    when: known server.intrusion_signs
    then: {warns: urgent}
    because: "This looks like an intrusion: {server.intrusion_signs}."
    next: ["Close the port, set a password, and treat the host as compromised."]
    examples:
      fires: {server.intrusion_signs: dir is /var/spool/cron}
      lookalike: {server.intrusion_signs: null}
      lacks: [server.intrusion_signs]

  - id: urgent-open-and-flushed
    about: Scanners flush any server that they can reach.
    when: [server.unprotected, flush.command == FLUSHALL, flushes.expected >= 0.01, not known server.intrusion_signs]
    then: {warns: urgent}
    because: This server takes commands from anyone who can reach it, and it was flushed.
    next: ["If that was not you, close the port and set a password."]
    examples:
      fires: {server.unprotected: true, flush.command: FLUSHALL, flushes.expected: 1}
      lookalike: {server.unprotected: false}
      lacks: [flush.command]

  - id: urgent-still-in-a-file
    about: An RDB file holds the key until the next save replaces it.
    when: [not key.present, known survivor.file]
    then: {warns: urgent}
    because: The key is still in {survivor.file}, until the next save, FLUSHALL or clean stop replaces that file.
    next:
      - say: Copy the file now. Then start a spare server on the copy, and bring the key back with DUMP and RESTORE.
        run: cp -pn -- {survivor.file} ./rescued.rdb
    examples:
      fires: {survivor.file: dump.rdb}
      lookalike: {key.present: true}
      lacks: [survivor.file]

  - id: urgent-copy-the-dump
    about: After an empty start or a FLUSHDB, the old RDB file is intact until the next save or clean stop.
    when:
      - any: [not key.present, question.mass]
      - not known survivor.file
      - sighting.exists
      - any:
          - [restart.happened, restart.loaded == nothing, not server.saved_since_start, unless not restart.persists]
          - [flushes.at_least > 0, flush.command == FLUSHDB, flush.hit, server.saved_since_start]
    then: {warns: urgent}
    because: An older RDB file may still hold the data, until the next save or clean stop.
    next:
      - say: On the server's host, copy it now, and any other dump.rdb or AOF that you find.
        run: cp -pn -- {server.dump_path} ./rescued.rdb
    examples:
      fires: {sighting.exists: true, restart.happened: true, restart.loaded: nothing, server.saved_since_start: false}
      lookalike: {server.saved_since_start: true}
      lacks: [restart.loaded]

  - id: urgent-still-on-a-node
    about: A cut-off replica or a deposed primary holds the key until it syncs.
    when: [not key.present, known survivor.node, key.gone]
    then: {warns: urgent}
    because: "{survivor.node} still holds the key, and will drop it when it next syncs."
    next: ["If you need it, copy it from there now with DUMP and RESTORE."]
    examples:
      fires: {survivor.node: "10.0.0.6:6379", key.gone: true}
      lookalike: {key.present: true}
      lacks: [survivor.node]

  - id: gap-may-have-been-refilled
    about: A cache refills after a miss, so a key that is there now may have been gone.
    when:
      - key.present
      - not key.gone
      - unless: [any: [expiries.at_most == 0, expiries.none_recorded], any: [evictions.at_most == 0, evictions.none_recorded], any: [removals.at_most == 0, removals.none_recorded], not restart.happened]
    then: {warns: gap}
    because: A key that is there now may have gone and been refilled; any cause that is not ruled out could have taken it.
    examples:
      fires: {key.present: true, key.gone: false}
      lookalike: {expiries.at_most: 0, evictions.at_most: 0, removals.at_most: 0, restart.happened: false}
      lacks: [key.present]

  - id: gap-counters-reset
    about: CONFIG RESETSTAT leaves no time.
    when: [counters.reset, unless record.certain]
    then: {warns: gap}
    because: CONFIG RESETSTAT zeroed the counters, perhaps in the window, so they rule nothing out.
    examples:
      fires: {counters.reset: true}
      lookalike: {counters.reset: false}
      lacks: [counters.reset]

  - id: gap-replica-counts
    about: A replica receives its primary's expiries and evictions as DEL or UNLINK, and counts them as such.
    when: [removals.inflated, unless record.certain]
    then: {warns: gap}
    because: This node was a replica, so its count of deletes includes its former primary's expiries and evictions.
    examples:
      fires: {removals.inflated: true}
      lookalike: {removals.inflated: false}
      lacks: [removals.inflated]

  - id: gap-partly-scanned
    about: SCAN stops at its budget.
    when: [not key.present, not sighting.by_evidence, not known copy.kind, search.scanned < 1, search.scanned > 0]
    then: {warns: gap}
    because: The search for look-alike names covered {search.scanned} of the keys; --scan 2s lets it go further.
    examples:
      fires: {sighting.by_evidence: false, search.scanned: 0.01}
      lookalike: {search.scanned: 1}
      lacks: [search.scanned]

  - id: gap-no-baseline
    about: Without a count from before, a fall cannot be measured.
    when: [question.mass, not mass.baseline, not known mass.lost_share]
    then: {warns: gap}
    because: There is no key count from the start of the window[[; the database holds {server.keys:key} now]].
    examples:
      fires: {question.mass: true, mass.baseline: false}
      lookalike: {mass.baseline: true}
      lacks: [mass.baseline]

  - id: next-after-a-flush
    about: Flushes come from the owner's side far more often than from attackers.
    when: {any: [[flushes.expected >= 0.01, may_have_been_flushed], record.kind == flushed]}
    then: {explains: delete, mechanism: flush, rank: 0}
    because: ""
    next:
      - Find what flushes[[, starting with {removal.actor}]]; a framework's cache clear, a test suite or an operator usually does.
      - Deny FLUSHDB and FLUSHALL to application users with an ACL, and give caches a server of their own.
    examples:
      fires: {flushes.seen: 1, flushes.expected: 1}
      lookalike: {flush.hit: false}
      lacks: [flushes.seen]

  - id: next-say-what-you-know
    about: A sighting and the intended TTL let the counters rule causes out.
    when: [not key.present, not known deadline.passed, not sighting.by_evidence, not known copy.kind, unless replica.lacks_it]
    then: {explains: unknown, rank: 90}
    because: ""
    next:
      - say: Say when it was written and with what TTL, in place of these example values.
        run: keycase why {command.key} {command.connection} --seen 20m --ttl 1h
    examples:
      fires: {sighting.by_evidence: false}
      lookalike: {deadline.passed: false}
      lacks: [key.present]

  - id: next-add-evidence
    about: Files and metrics outlive the incident.
    when:
      - any: [not key.present, question.mass]
      - not known record.kind
      - not sighting.by_evidence
      - not known copy.kind
      - unless replica.lacks_it
      - unless server.files_given
    then: {explains: unknown, rank: 50}
    because: ""
    next: ["Add the server's folder (AOF, RDB, log) with -e, or its metrics with --prometheus."]
    examples:
      fires: {sighting.by_evidence: false}
      lookalike: {server.files_given: true}
      lacks: [key.present]

  - id: next-record
    about: Only a record made at the time proves what happened to one key.
    when: [any: [key.gone, question.mass], unless copy.convincing, unless stretch.writes_covered]
    then: {explains: unknown, rank: 70}
    because: ""
    next:
      - say: "To prove it next time:"
        run: keycase watch {command.connection} --enable-notifications[[ --match {command.match}]] -o rec
    examples:
      fires: {key.gone: true}
      lookalike: {copy.convincing: true}
      lacks: [key.gone]
