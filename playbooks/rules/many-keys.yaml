# Why did so many keys go? Restarts, failovers and exclusions of eviction are shared with the rules for one key.
format: 1
when: question.mass
given:
  {question.mass: true, restart.happened: false, mass.keys_before: 9000, mass.keys_after: 2000, mass.lost_share: 0.78,
   stretch.when: 0, flush.when: 0, flush.command: FLUSHALL, evictions.when: 0, expiries.when: 0, removals.when: 0,
   removals.commands: 41 DEL}
conditions:
  fell: mass.lost_share >= 0.1
rules:
  - id: many-flushed
    about: A flush of this database lies in the window.
    when: [flushes.at_least > 0, unless not flush.hit]
    then: {supports: delete, confidence: likely, rank: 78, mechanism: flush}
    because: >-
      a {flush.command}[[ from {removal.actor}]] ran {flush.when}[[, and the count went from {mass.keys_before}
      to {mass.keys_after}]]
    examples:
      fires: {flushes.at_least: 1}
      lookalike: {flush.hit: false}
      lacks: [flushes.at_least]

  - id: many-flushed-undated
    about: A flush was counted, recently enough to fall in the window.
    when: [flushes.expected >= 0.01, unless not flush.hit, unless: [mass.baseline, not fell]]
    then: {supports: delete, confidence: possible, rank: 62, mechanism: flush}
    because: "a {flush.command}[[ from {removal.actor}]] ran {flush.when}[[, and the database holds {server.keys:key} now]]"
    examples:
      fires: {flushes.expected: 0.3}
      lookalike: {flushes.expected: 0}
      lacks: [flushes.expected]

  - id: many-swapped
    about: SWAPDB exchanges two databases and sends no event.
    when: [fell, swaps.at_least > 0]
    then: {supports: delete, confidence: likely, rank: 77, mechanism: swapped}
    because: a SWAPDB ran {stretch.when}, and the count fell from {mass.keys_before} to {mass.keys_after}
    examples:
      fires: {swaps.at_least: 1}
      lookalike: {mass.lost_share: 0}
      lacks: [swaps.at_least]

  - id: many-evicted
    about: Eviction accounts for most of a fall, or replaced a large part of the keys while their number held.
    when:
      - any: [fell, mass.evicted_share >= 0.2]
      - mass.by_eviction >= 0.7
      - unless evictions.own
      - no_wipe_in_question
    then: {supports: eviction, confidence: likely, rank: 65}
    because: >-
      this node evicted {evictions.seen:key} {evictions.when}[[ under {eviction.policy}]][[, and the count went
      from {mass.keys_before} to {mass.keys_after}]]
    examples:
      fires: {mass.by_eviction: 0.98, evictions.seen: 7000}
      lookalike: {mass.by_eviction: 0.2}
      lacks: [mass.by_eviction]

  - id: many-expired
    about: Expiry accounts for most of a fall.
    when: [fell, mass.by_expiry >= 0.7, no_wipe_in_question]
    then: {supports: ttl, confidence: likely, rank: 65, mechanism: expired}
    because: "the count fell from {mass.keys_before} to {mass.keys_after} {stretch.when}, and {expiries.at_least:key} expired"
    next: ["Keys that are written together with one TTL expire together; add jitter to their TTLs."]
    examples:
      fires: {mass.by_expiry: 0.95, expiries.at_least: 6900}
      lookalike: {mass.lost_share: 0.01}
      lacks: [mass.by_expiry]

  - id: many-deleted
    about: The count fell, and neither eviction nor expiry accounts for it. One command can remove many keys.
    when: [fell, mass.by_eviction < 0.15, mass.by_expiry < 0.15, removals.seen > 0, no_wipe_in_question]
    then: {supports: delete, confidence: likely, rank: 60, mechanism: command}
    because: >-
      the count fell from {mass.keys_before} to {mass.keys_after} {stretch.when} with few evictions or
      expiries[[, and clients ran {removals.commands}]]
    next: ["Look for a clean-up job, or a cache clear that deletes by pattern."]
    examples:
      fires: {mass.by_eviction: 0, mass.by_expiry: 0.01, removals.seen: 7}
      lookalike: {mass.by_expiry: 0.5}
      lacks: [removals.seen]

  - id: many-lost-in-a-failover
    about: The count fell across a change of primary.
    when: [fell, promotion.happened, mass.by_eviction < 0.15, mass.by_expiry < 0.15, unless may_have_been_flushed, known promotion.bytes_behind]
    then: {supports: failover_restore, confidence: likely, rank: 75}
    because: >-
      a replica that was {promotion.bytes_behind} or more behind became primary {promotion.when}, and the count fell from
      {mass.keys_before} to {mass.keys_after}
    examples:
      fires: {promotion.happened: true, promotion.when: 0, promotion.bytes_behind: 90000, mass.by_eviction: 0, mass.by_expiry: 0}
      lookalike: {mass.lost_share: 0}
      lacks: [promotion.happened]

  - id: many-perhaps-evicted
    about: Evictions are the largest count that may fall in the window.
    when:
      - evictions.expected >= 1
      - unless evictions.seen <= expiries.seen
      - not evictions.within_footprint
      - unless: [mass.baseline, not fell, mass.turnover < 0.1]
    then: {supports: eviction, confidence: possible, rank: 55}
    because: "this node evicted {evictions.seen:key} {evictions.when}[[ under {eviction.policy}]]"
    examples:
      fires: {evictions.expected: 500, evictions.seen: 9000, expiries.seen: 60, evictions.within_footprint: false}
      lookalike: {expiries.seen: 90000}
      lacks: [evictions.expected]

  - id: many-perhaps-expired
    about: More keys expired than are left.
    when:
      any:
        - [fell, mass.by_expiry >= 0.3]
        - [unless: [mass.baseline, not fell], expiries.seen > server.keys, unless expiries.seen <= removals.seen]
    then: {supports: ttl, confidence: possible, rank: 45, mechanism: expired}
    because: "{expiries.seen:key} expired {expiries.when}"
    examples:
      fires: {mass.by_expiry: 0.5, expiries.seen: 3500}
      lookalike: {mass.by_expiry: 0.1}
      lacks: [mass.by_expiry]

  - id: many-perhaps-deleted
    about: The count fell, or more removing commands ran than keys are left.
    when:
      - removals.seen > 0
      - any:
          - fell
          - [not mass.baseline, removals.seen > server.keys]
          - [not mass.baseline, mass.turnover >= 1, mass.by_expiry < 0.15, mass.by_eviction < 0.15]
    then: {supports: delete, confidence: possible, rank: 40, mechanism: command}
    because: "clients ran {removals.commands} {removals.when}"
    examples:
      fires: {removals.seen: 7}
      lookalike: {mass.lost_share: 0}
      lacks: [removals.seen]

  - id: many-in-another-database
    about: The database asked about is empty, and another is not.
    when: [known server.fuller_db, unless fell, unless flushes.seen > 0]
    then: {supports: elsewhere, confidence: possible, rank: 60, mechanism: other_database}
    because: database {key.db} is empty, and database {server.fuller_db} holds keys
    next: ["Check the database number that the reader uses; it is the path of a redis:// URL."]
    examples:
      fires: {server.fuller_db: 2, key.db: 0, mass.lost_share: null}
      lookalike: {flushes.seen: 1}
      lacks: [server.fuller_db]

  - id: many-routine-turnover
    about: The count held from the start of the window, and little was replaced.
    when:
      - mass.baseline
      - not fell
      - not known server.fuller_db
      - mass.evicted_share < 0.05
      - mass.turnover < 0.5
      - no_wipe_in_question
    then: {supports: present, confidence: likely, rank: 40, mechanism: routine_turnover}
    because: >-
      the count never fell by a tenth ({mass.keys_before} to {mass.keys_after} at worst)[[; {expiries.seen} expired
      and {evictions.seen} were evicted]]
    examples:
      fires: {mass.baseline: true, mass.lost_share: 0, mass.evicted_share: 0, mass.turnover: 0.01}
      lookalike: {mass.evicted_share: 0.4}
      lacks: [mass.lost_share]

  - id: many-count-held
    about: The count held, though many keys may have been replaced.
    when: [mass.baseline, not fell]
    then: {supports: present, confidence: possible, rank: 30, mechanism: routine_turnover}
    because: the count never fell by a tenth ({mass.keys_before} to {mass.keys_after} at worst)
    examples:
      fires: {mass.baseline: true, mass.lost_share: 0.02}
      lookalike: {mass.baseline: false}
      lacks: [mass.lost_share]

  - id: many-none-expired
    about: expired_keys stood still.
    when: [expiries.at_most == 0, unless field_expiries.seen > 0]
    then: {rules_out: ttl}
    because: no key expired {expiries.when}
    examples:
      fires: {expiries.at_most: 0}
      lookalike: {field_expiries.seen: 4}
      lacks: [expiries.at_most]

  - id: many-none-deleted
    about: No command that can remove a key ran.
    when: removals.at_most == 0
    then: {rules_out: delete}
    because: no command that can remove a key ran {removals.when}
    examples:
      fires: {removals.at_most: 0}
      lookalike: {removals.at_most: 1}
      lacks: [removals.at_most]

  - id: many-open-expiries
    about: Some keys expired.
    when: expiries.seen > 0
    then: {leaves_open: ttl}
    because: "{expiries.seen:key} expired {expiries.when}"
    examples:
      fires: {expiries.seen: 60}
      lookalike: {expiries.seen: 0}
      lacks: [expiries.seen]

  - id: many-open-removals
    about: Some removing commands ran.
    when: removals.seen > 0
    then: {leaves_open: delete}
    because: "clients ran {removals.commands} {removals.when}"
    examples:
      fires: {removals.seen: 24}
      lookalike: {removals.seen: 0}
      lacks: [removals.seen]
