format: 1
given: {question.mass: false, key.gone: true, restart.happened: false, evictions.when: 0, record.when: 0, record.source: rec}
rules:
  - id: eviction-recorded
    about: The primary publishes `evicted` only for a key that maxmemory chose.
    when: [lost, record.kind == evicted, unless deadline.passed]
    then: {supports: eviction, confidence: proven, basis: record, rank: 100}
    because: "the server reported its eviction {record.when} ({record.source})[[, under {eviction.policy}]]"
    examples:
      fires: {record.kind: evicted}
      lookalike: {deadline.passed: true}
      lacks: [record.kind]

  - id: eviction-recorded-when-due
    about: A key that lingers past its deadline can still be evicted, and clients have been missing it since then.
    when: [lost, record.kind == evicted, deadline.passed]
    then: {supports: eviction, confidence: likely, basis: record, rank: 60}
    because: >-
      the server reported its eviction {record.when} ({record.source}), though its last known deadline of
      {deadline.at} may have come first
    examples:
      fires: {record.kind: evicted, deadline.passed: true, deadline.at: 0}
      lookalike: {deadline.passed: false}
      lacks: [deadline.passed]

  - id: eviction-fits
    about: >-
      It was seen, it was not due, the policy could pick it, and evictions were heavy enough to be far more probable
      than any command that removes keys.
    when:
      - unexplained
      - sighting.exists
      - evictions.at_least > 0
      - unless evictions.own
      - eviction.eligible
      - not known targeted.when
      - not key.type_changed
      - any: [not_due, [not known deadline.passed, eviction.chance >= 0.5, evictions.at_least > expiries.seen, deadline.exists]]
      - any: [[removals.seen == 0, unless may_have_been_shortened], [eviction.chance >= 0.1, eviction.odds >= 10]]
      - no_wipe_in_question
    then: {supports: eviction, confidence: likely, rank: 65}
    because: >-
      this node evicted {evictions.at_least:key} {stretch.when}[[ ({evictions.before} in the same time before)]]
      under {eviction.policy}, which {eviction.picks}
    examples:
      fires:
        {sighting.exists: true, evictions.at_least: 286103, eviction.eligible: true, deadline.passed: false,
         key.type_changed: false, removals.seen: 41, eviction.chance: 0.4, eviction.odds: 900, stretch.when: 0,
         eviction.policy: allkeys-lru, eviction.picks: may pick any key}
      lookalike: {eviction.odds: 2}
      lacks: [evictions.at_least]

  - id: eviction-among-like-records
    about: >-
      An AOF writes an eviction as it writes a client's DEL, but the server counts clients' calls. When the like
      records around this one far outnumber those calls and the expiries, they are evictions.
    when:
      - unexplained
      - any:
          - record.evictions_per_delete >= 9
          - [record.kind == unattributed, evictions.seen > 0, removals.seen == 0, ttl_commands.seen == 0, not counters.reset]
      - unless record.eviction_writes_otherwise
      - unless not eviction.eligible
      - unless deadline.passed
      - not known targeted.when
    then: {supports: eviction, confidence: likely, rank: 66}
    because: >-
      it was removed {record.when} ({record.source}) while the server was evicting[[ under {eviction.policy}]], and few or no clients were
      deleting
    examples:
      fires: {record.kind: unattributed, record.evictions_per_delete: 120, removals.seen: 24}
      lookalike: {deadline.passed: true}
      lacks: [record.evictions_per_delete]

  - id: eviction-heavy
    about: Evictions that probably reach into the stretch, and more than keycase's own connection could cause.
    when:
      - unexplained
      - any: [evictions.at_least > 0, evictions.expected >= 1, [evictions.seen > 0, eviction.chance_at_most >= 0.3]]
      - any: [not evictions.within_footprint, eviction.chance_at_most >= 0.3, evictions.at_least > 0]
      - unless eviction_remote
    then: {supports: eviction, confidence: possible, rank: 55}
    because: >-
      this node evicted {evictions.seen:key} {evictions.when}[[ under {eviction.policy}, which
      {eviction.picks}]][[; it is evicting {evictions.per_second_now} a second now]]
    examples:
      fires: {evictions.seen: 9000, evictions.expected: 40, evictions.within_footprint: false}
      lookalike: {eviction.eligible: false}
      lacks: [evictions.expected]

  - id: eviction-for-want-of-another
    about: However few the evictions, they lead when nothing else removed a key.
    when: [unexplained, sighting.exists, evictions.seen > 0, removals.at_most == 0, unless not eviction.eligible]
    then: {supports: eviction, confidence: possible, rank: 20}
    because: this node evicted {evictions.seen:key} {evictions.when}
    examples:
      fires: {sighting.exists: true, evictions.seen: 3, removals.at_most: 0}
      lookalike: {removals.at_most: 1}
      lacks: [evictions.seen]

  - id: eviction-on-the-replica
    about: With replica-ignore-maxmemory off, a replica evicts keys that its primary keeps.
    when: [replica.lacks_it, replica.had_it, evictions.at_least > 0, unless replica.link_down]
    then: {supports: eviction, confidence: likely, rank: 95}
    because: the replica held it, lacks it now though its primary has it, and {evictions.at_least:key} went to eviction
    next: ["Set replica-ignore-maxmemory to yes, or give the replica as much memory as its primary."]
    examples:
      fires: {replica.lacks_it: true, replica.had_it: true, evictions.at_least: 50}
      lookalike: {replica.had_it: false}
      lacks: [evictions.at_least]

  - id: eviction-none
    about: evicted_keys stood still.
    when: evictions.at_most == 0
    then: {rules_out: eviction}
    because: no key was evicted {evictions.when}
    examples:
      fires: {evictions.at_most: 0}
      lookalike: {evictions.at_most: 1}
      lacks: [evictions.at_most]

  - id: eviction-none-recorded
    about: A source that records evictions covered the whole stretch.
    when: evictions.none_recorded
    then: {rules_out: eviction}
    because: its eviction would have been recorded, and was not
    examples:
      fires: {evictions.none_recorded: true}
      lookalike: {evictions.none_recorded: false}
      lacks: [evictions.none_recorded]

  - id: eviction-not-its-form
    about: An eviction is written with the verb that lazyfree-lazy-eviction sets, and from 7.0 never inside MULTI.
    when: record.eviction_writes_otherwise
    then: {rules_out: eviction}
    because: this server records an eviction in another form
    examples:
      fires: {record.eviction_writes_otherwise: true}
      lookalike: {record.eviction_writes_otherwise: false}
      lacks: [record.eviction_writes_otherwise]

  - id: eviction-open-not-a-candidate
    about: The volatile policies never pick a key without a TTL, but an unseen write could have given it one.
    when: [evictions.seen > 0, not eviction.eligible]
    then: {leaves_open: eviction}
    because: "only if a later write gave it a TTL: {eviction.policy} {eviction.picks}"
    examples:
      fires: {evictions.seen: 3000, eviction.eligible: false, eviction.policy: volatile-lru, eviction.picks: picks only keys with a TTL}
      lookalike: {eviction.eligible: true}
      lacks: [eviction.eligible]

  - id: eviction-open-own-footprint
    about: On a full server every connection evicts keys, keycase's too.
    when: evictions.within_footprint
    then: {leaves_open: eviction}
    because: only {evictions.seen:key} evicted {evictions.when}, which keycase's own connections can explain
    examples:
      fires: {evictions.within_footprint: true, evictions.seen: 120}
      lookalike: {evictions.within_footprint: false}
      lacks: [evictions.within_footprint]

  - id: eviction-open-counted
    about: There were evictions, though perhaps not in the stretch.
    when: evictions.seen > 0
    then: {leaves_open: eviction}
    because: "{evictions.seen:key} evicted {evictions.when}[[; memory is at {memory.used_share} of maxmemory]]"
    examples:
      fires: {evictions.seen: 7}
      lookalike: {evictions.seen: 0}
      lacks: [evictions.seen]

  - id: eviction-open-uncounted
    about: No eviction was counted, but the counters miss part of the stretch.
    when: [evictions.seen == 0, not known evictions.at_most]
    then: {leaves_open: eviction}
    because: none was counted {evictions.when}, but the counters miss part of the time
    examples:
      fires: {evictions.seen: 0}
      lookalike: {evictions.at_most: 0}
      lacks: [evictions.seen]

  - id: eviction-by-lowered-limit
    about: Lowering maxmemory evicts at once.
    when: memory.limit_change == lowered
    then: {explains: eviction, mechanism: limit_lowered, rank: 90}
    because: the limit was lowered[[ from {memory.limit_before}]][[ to {memory.limit}]] in that time
    next: ["Find who ran CONFIG SET maxmemory, and put the limit back if that was a mistake."]
    examples:
      fires: {memory.limit_change: lowered}
      lookalike: {memory.limit_change: none}
      lacks: [memory.limit_change]

  - id: eviction-by-client-buffers
    about: Reply and Pub/Sub buffers count against maxmemory, and vanish when the client is done.
    when: memory.client_share >= 0.2
    then: {explains: eviction, mechanism: client_buffers, rank: 80}
    because: client buffers took {memory.client_share} of maxmemory
    next: &limit_buffers
      - Limit the batch size of whatever read or wrote in bulk then; large replies count against maxmemory.
      - Cap client buffers with maxmemory-clients (7.0 and later) or client-output-buffer-limit.
    examples:
      fires: {memory.client_share: 0.6}
      lookalike: {memory.client_share: 0.01}
      lacks: [memory.client_share]

  - id: eviction-by-passing-buffers
    about: Eviction stops at the limit. Memory far below it afterwards, with no keys removed otherwise, held buffers.
    when:
      - memory.used_share < 0.75
      - memory.peak_share >= 0.9
      - memory.limit_change == none
      - evictions.seen > expiries.seen
      - evictions.seen > removals.seen
      - unless flushes.seen > 0
    then: {explains: eviction, mechanism: client_buffers, rank: 70}
    because: memory reached its limit and is back at {memory.used_share} of it, which points to client buffers
    next: *limit_buffers
    examples:
      fires:
        {memory.used_share: 0.4, memory.peak_share: 1, memory.limit_change: none, evictions.seen: 900,
         expiries.seen: 10, removals.seen: 4}
      lookalike: {memory.limit_change: raised}
      lacks: [memory.used_share]

  - id: eviction-by-data-growth
    about: The usual case.
    when: known question.mass
    then: {explains: eviction, mechanism: data_growth, rank: 0}
    because: "[[memory stood at {memory.used_share} of its {memory.limit} limit afterwards]]"
    next:
      - Find what wrote so much, and limit it, shorten its TTLs, or raise maxmemory[[ from {memory.limit}]].
      - Keep keys that must not vanish, such as locks and sessions, on a server with maxmemory-policy noeviction.
    examples:
      fires: {}
      lookalike: {question.mass: null}
      lacks: [question.mass]
