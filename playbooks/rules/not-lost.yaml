# The key is there, is somewhere else, or was never stored.
format: 1
when: unless question.mass
given: {key.present: false, key.gone: true, sighting.by_evidence: false, copy.place: in database 3, stretch.when: 0}
conditions:
  copy_may_be_it:
    - not key.present
    - not sighting.by_evidence
    - known copy.kind
  went_wholesale:
    any: [[flushes.expected >= 0.5, unless not flush.hit], promotion.happened, eviction.chance_at_most >= 0.5]
  # Two databases often hold one name. So a namesake says little where keys went wholesale, or where keys were going
  # and the user names no write for it to be.
  may_have_lost_its_own:
    - unless stretch.writes_covered
    - any:
        - went_wholesale
        - [not sighting.exists, server.keys > 0, any: [expiries.seen > 0, evictions.seen > 0, removals.seen > 0]]
  no_trace_of_it: [not key.present, not sighting.by_evidence, unless replica.lacks_it, unless copy.convincing]
rules:
  - id: present-now
    about: A live look shows the present, and no more.
    when:
      - key.present
      - key.looked_live
      - unless lost
      - unless key.resurrected
      - unless: [any: [certainly_flushed, certainly_restarted_empty], not_expired_first]
    then: {supports: present, confidence: proven, basis: look, rank: 50, mechanism: unchanged}
    because: it is there now[[, a {key.type}]][[ of {key.bytes}]][[ with {key.ttl_left} to live]]
    next:
      - If a client cannot see it, compare that client's host, database number and key prefix with the ones here.
    examples:
      fires: {key.present: true, key.looked_live: true, key.gone: false}
      lookalike: {key.gone: true}
      lacks: [key.present]

  - id: present-in-the-evidence
    about: Without a live look, the latest evidence is all there is.
    when: [key.present, not key.looked_live, unless lost, sighting.by_evidence, unless certainly_flushed]
    then: {supports: present, confidence: possible, rank: 30, mechanism: unchanged}
    because: the latest evidence shows it, and none shows it going
    examples:
      fires: {key.present: true, key.looked_live: false, key.gone: false, sighting.by_evidence: true}
      lookalike: {key.gone: true}
      lacks: [key.present]

  - id: present-throughout-by-record
    about: The evidence shows it, and would have shown it going.
    when:
      - not key.looked_live
      - sighting.by_evidence
      - not key.gone
      - any: [not deadline.passed, expiries.at_most == 0]
      - any: [expiries.none_recorded, expiries.at_most == 0]
      - any: [evictions.none_recorded, evictions.at_most == 0]
      - any: [removals.none_recorded, removals.at_most == 0]
      - flushes.at_most == 0
      - unless: [restart.happened, unless survived_restart]
      - any: [promotion.kept_key, [unless promotion.happened, unless reloads.seen > 0]]
      - unless replica.link_down
    then: {supports: present, confidence: likely, rank: 40, mechanism: unchanged}
    because: it existed {sighting.when}, and its removal since would have been seen
    examples:
      fires:
        {key.looked_live: false, sighting.by_evidence: true, key.gone: false, sighting.when: 0, expiries.at_most: 0,
         evictions.at_most: 0, removals.at_most: 0, flushes.at_most: 0}
      lookalike: {removals.at_most: 1}
      lacks: [evictions.at_most]

  - id: present-resurrected
    about: A restore or a failover brings back keys whose removal it never received.
    when: [key.present, key.resurrected]
    then: {supports: present, confidence: likely, basis: look, rank: 90, mechanism: resurrected}
    because: it was gone[[ by {key.gone_by}]], and came back with a restart or failover, not with a write
    next: [Its value may be stale. Delete it again if it should be gone; other deletes from that time are undone too.]
    examples:
      fires: {key.present: true, key.resurrected: true}
      lookalike: {key.resurrected: false}
      lacks: [key.present]

  - id: elsewhere-lagging-replica
    about: The node asked is a replica that has not received the key.
    when: [replica.lacks_it, any: [not replica.had_it, replica.link_down], unless evictions.seen > 0]
    then: {supports: elsewhere, confidence: likely, basis: look, rank: 90, mechanism: lagging_replica}
    because: its primary[[, {server.primary},]] has it[[, and this replica is {replica.bytes_behind} behind]]
    next: &read_the_primary
      - Check master_link_status on the replica, and its log for why replication is behind.
      - Read from the primary what must be current, or follow such writes with WAIT.
    examples:
      fires: {replica.lacks_it: true, replica.had_it: false}
      lookalike: {replica.had_it: true}
      lacks: [replica.lacks_it]

  - id: elsewhere-on-the-primary
    about: The primary has it, though the replica may have lost it by itself.
    when: replica.lacks_it
    then: {supports: elsewhere, confidence: possible, basis: look, rank: 90, mechanism: lagging_replica}
    because: its primary[[, {server.primary},]] has it
    next: *read_the_primary
    examples:
      fires: {replica.lacks_it: true}
      lookalike: {replica.lacks_it: false}
      lacks: [replica.lacks_it]

  - id: elsewhere-cut-off-replica
    about: A replica that is cut off has not received it, whatever its primary is doing.
    when: [replica.lacks_it, replica.link_down]
    then: {supports: elsewhere, confidence: likely, basis: look, rank: 91, mechanism: lagging_replica}
    because: its primary[[, {server.primary},]] has it, and this replica's link to it is down
    next: *read_the_primary
    examples:
      fires: {replica.lacks_it: true, replica.link_down: true}
      lookalike: {replica.link_down: false}
      lacks: [replica.lacks_it]

  - id: elsewhere-copy
    about: Nothing shows that it was ever here, and it is there. A namesake does not excuse a key that was seen here.
    when:
      - copy_may_be_it
      - copy.convincing
      - unless: {any: [moves.seen > 0, swaps.seen > 0]}
      # If the user is right that it was here, one of these took it, and the copy is a namesake.
      - unless: {any: [certainly_flushed, certainly_restarted_empty, deadline.passed, eviction.chance >= 0.5, not promotion.kept_key]}
      - unless: [copy.kind == other_database, may_have_lost_its_own]
    then: {supports: elsewhere, confidence: likely, basis: look, rank: 90}
    because: it is not here, but it is {copy.place}
    examples:
      fires: {copy.kind: other_database, copy.convincing: true}
      lookalike: {sighting.by_evidence: true}
      lacks: [copy.kind]

  - id: elsewhere-copy-among-losses
    about: Keys were going here, but nothing says that this one was among them, and it is there.
    when: [copy_may_be_it, copy.convincing, not sighting.exists, unless went_wholesale]
    then: {supports: elsewhere, confidence: possible, basis: look, rank: 71}
    because: it is not here, but there is a key like it {copy.place}
    examples:
      fires: {copy.kind: other_database, copy.convincing: true, sighting.exists: false}
      lookalike: {sighting.exists: true}
      lacks: [copy.kind]

  - id: elsewhere-perhaps-a-namesake
    about: There is something like it, which may be another key.
    when: copy_may_be_it
    then: {supports: elsewhere, confidence: possible, basis: look, rank: 46}
    because: there is a key {copy.place}, which may be another one
    examples:
      fires: {copy.kind: other_name}
      lookalike: {sighting.by_evidence: true}
      lacks: [copy.kind]

  - id: elsewhere-other-node
    about: It is on a node that clients are not sent to.
    when: [not key.present, copy.kind == other_node, unless record.kind != unattributed]
    then: {supports: elsewhere, confidence: likely, basis: look, rank: 92}
    because: it is not here, but it is {copy.place}
    examples:
      fires: {copy.kind: other_node}
      lookalike: {copy.kind: other_database}
      lacks: [copy.kind]

  - id: elsewhere-migrated-out-of-sight
    about: Only MIGRATE removed keys, and a node that it may have gone to was not searched.
    when: [key.may_be_stranded, migrations.seen >= removals.seen]
    then: {supports: elsewhere, confidence: possible, rank: 45, mechanism: other_node}
    because: MIGRATE ran, and it may be on a node that could not be searched
    next: ["When every node answers, ask again; redis-cli --cluster check shows a migration that was left open."]
    examples:
      fires: {key.may_be_stranded: true, migrations.seen: 1, removals.seen: 1}
      lookalike: {removals.seen: 40}
      lacks: [removals.seen]

  - id: elsewhere-perhaps-migrated
    about: MIGRATE ran among other removing commands.
    when: key.may_be_stranded
    then: {supports: elsewhere, confidence: possible, rank: 30, mechanism: other_node}
    because: MIGRATE ran, and it may be on a node that could not be searched
    examples:
      fires: {key.may_be_stranded: true}
      lookalike: {key.may_be_stranded: false}
      lacks: [key.may_be_stranded]

  - id: elsewhere-seen-here
    about: It was here, and is on no other node or database.
    when:
      - lost
      - sighting.by_evidence
      - any: [not known copy.kind, copy.was_there_before]
      - not known survivor.node
      - unless key.migrated
      - unless key.may_have_migrated
      - unless replica.lacks_it
      - unless swaps.seen > 0
    then: {rules_out: elsewhere}
    because: evidence shows that it was here
    examples:
      fires: {sighting.by_evidence: true}
      lookalike: {copy.kind: other_database}
      lacks: [sighting.by_evidence]

  - id: elsewhere-open-partly-searched
    about: SCAN is bounded, so a look-alike name can be missed.
    when: [no_trace_of_it, not known copy.kind, search.scanned < 1]
    then: {leaves_open: elsewhere}
    because: no look-alike among the usual variants or the {search.scanned} of names scanned
    examples:
      fires: {search.scanned: 0.02}
      lookalike: {search.scanned: 1}
      lacks: [search.scanned]

  - id: elsewhere-by-database
    about: Clients disagree on the database number.
    when: copy.kind == other_database
    then: {explains: elsewhere, mechanism: other_database}
    because: ""
    next: ["Make the writer and the reader use the same database number; it is the path of a redis:// URL."]
    examples:
      fires: {copy.kind: other_database}
      lookalike: {copy.kind: other_name}
      lacks: [copy.kind]

  - id: elsewhere-by-name
    about: Clients disagree on the name.
    when: copy.kind == other_name
    then: {explains: elsewhere, mechanism: other_name}
    because: ""
    next: ["Compare how the writer and the reader build the name: key prefix, serialiser, case, trimming."]
    examples:
      fires: {copy.kind: other_name}
      lookalike: {copy.kind: other_node}
      lacks: [copy.kind]

  - id: elsewhere-by-node
    about: A load balancer in front of independent servers, or a slot that moved without its keys.
    when: copy.kind == other_node
    then: {explains: elsewhere, mechanism: other_node}
    because: ""
    next: ["Make the address lead to one primary, or in a cluster finish the migration with redis-cli --cluster fix."]
    examples:
      fires: {copy.kind: other_node}
      lookalike: {copy.kind: other_name}
      lacks: [copy.kind]

  - id: never-written-by-record
    about: Every primary's writes were recorded or counted for the whole stretch, and none stored it.
    when:
      - no_trace_of_it
      - any: [stretch.writes_covered, [writes.at_most == 0, not sighting.exists, expiries.at_most == 0, evictions.at_most == 0]]
      - unless may_have_been_flushed
      - unless restart.happened
      - unless promotion.happened
      - unless may_have_changed_node
      - unless sighting.exists
    then: {supports: never_written, confidence: likely, rank: 50}
    because: a write of it {stretch.when} would have been seen, and there was none
    examples:
      fires: {stretch.writes_covered: true}
      lookalike: {copy.convincing: true}
      lacks: [stretch.writes_covered]

  - id: never-written-despite-the-user
    about: The user remembers a write that a full record does not have.
    when: [no_trace_of_it, stretch.writes_covered, sighting.exists, no_wipe_in_question]
    then: {supports: never_written, confidence: likely, rank: 50}
    because: a write of it {stretch.when} would have been recorded, and none reached this server
    examples:
      fires: {stretch.writes_covered: true, sighting.exists: true, restart.happened: false}
      lookalike: {restart.happened: true}
      lacks: [stretch.writes_covered]

  - id: never-written-refused
    about: The server was turning writes away.
    when: [no_trace_of_it, refusals.expected >= 0.01, known refusals.codes, unless: [sighting.exists, evictions.seen > 0]]
    then: {supports: never_written, confidence: possible, rank: 72}
    because: the server has refused writes with {refusals.codes}
    examples:
      fires: {refusals.expected: 3, refusals.codes: OOM}
      lookalike: {refusals.expected: 0}
      lacks: [refusals.expected]

  - id: never-written-by-default
    about: Nothing can have removed it in the window.
    when:
      - no_trace_of_it
      - expiries.at_most == 0
      - evictions.at_most == 0
      - removals.at_most == 0
      - not restart.happened
      - unless deadline.on_fields
    then: {supports: never_written, confidence: possible, rank: 10}
    because: nothing expired, was evicted or was deleted {stretch.when}, so it was not here in that time
    examples:
      fires: {expiries.at_most: 0, evictions.at_most: 0, removals.at_most: 0, restart.happened: false}
      lookalike: {removals.at_most: 1}
      lacks: [expiries.at_most]

  - id: never-written-seen
    about: It was stored.
    when: [lost, sighting.by_evidence]
    then: {rules_out: never_written}
    because: evidence shows that it existed
    examples:
      fires: {sighting.by_evidence: true}
      lookalike: {sighting.by_evidence: false}
      lacks: [sighting.by_evidence]

  - id: never-written-open
    about: With no sighting it may never have existed.
    when: [not key.present, not sighting.exists]
    then: {leaves_open: never_written}
    because: nothing shows that it existed
    examples:
      fires: {sighting.exists: false}
      lookalike: {sighting.exists: true}
      lacks: [sighting.exists]

  - id: never-written-by-refusal
    about: OOM, READONLY, NOREPLICAS and MISCONF are answers to writes that stored nothing.
    when: [refusals.expected >= 0.01, known refusals.codes]
    then: {explains: never_written, mechanism: write_refused, rank: 50}
    because: ""
    next: ["Make the writer check its replies, and fix the cause of {refusals.codes} on the server."]
    examples:
      fires: {refusals.expected: 3, refusals.codes: OOM}
      lookalike: {refusals.expected: 0}
      lacks: [refusals.codes]

  - id: never-written-by-silence
    about: The write did not reach this server.
    when: not key.present
    then: {explains: never_written, mechanism: no_write_recorded, rank: 0}
    because: ""
    next: ["Check that the writer ran, and which server, database and key name it uses."]
    examples:
      fires: {}
      lookalike: {key.present: true}
      lacks: [key.present]
