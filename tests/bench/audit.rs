//! `audit` beside `redis-cli --memkeys`, and `playbook check`.

use std::fs;

use keycase::phrase::count;

use crate::stage::{by_hand, fill, running};
use crate::support::{Keycase, Server, newest_build};
use crate::table::{header, row};
use crate::timing::side_by_side;

pub fn run() {
    header();
    audits();
    playbooks();
}

fn audits() {
    let (server, keycase) = (Server::start(&newest_build(), &[]), Keycase::new());
    let cases = [(1000, "", 9), (10_000, " --scan 10s", 5), (100_000, " --scan 10s", 3), (1_000_000, "", 1)];
    for (keys, options, rounds) in cases {
        fill(&server, keys);
        let ours = || running(&keycase, &format!("audit -p {}{options}", server.port));
        let theirs = || by_hand(&keycase, &server, &format!("exec \"$CLI\" -p {} --memkeys", server.port));
        let [ours, theirs] = side_by_side(rounds, [&ours, &theirs]);
        row(&format!("`audit{options}`, {} keys, loopback", count(keys)), ours, Some(("redis-cli --memkeys", theirs)));
    }
}

fn playbooks() {
    let keycase = Keycase::new();
    let rule = |index| {
        format!(
            "  - id: ours-{index}
    about: A rule of our own.
    when: [not key.present, search.scanned < 1]
    then: {{leaves_open: elsewhere}}
    because: only {{search.scanned}} of the names were scanned
    examples:
      fires: {{key.present: false, search.scanned: 0.5}}
      lookalike: {{key.present: false, search.scanned: 1}}
      lacks: [search.scanned]
"
        )
    };
    for rules in [150, 1500] {
        fs::write(
            keycase.path("ours.yaml"),
            format!("format: 1\nrules:\n{}", (0..rules).map(rule).collect::<String>()),
        )
        .unwrap();
        let [cost] = side_by_side(9, [&|| running(&keycase, "playbook check ours.yaml")]);
        row(&format!("`playbook check`, {} more rules", count(rules)), cost, None);
    }
}
