//! The report in a terminal, in a pipe and as Markdown, for one key and for thousands.

use super::*;

#[test]
fn markdown_has_the_sections_of_a_review_and_keeps_a_name_as_text() {
    let (keycase, key) = (Keycase::new(), "a|b <img src=x> [c](d)\n# e\x1b[2J");
    let server = flushed(&keycase, key);
    let markdown = keycase.run(&["why", key, "-u", &server.url(), "-e", "before.json", "--format", "markdown"]).ok();
    let sections: Vec<_> = markdown.lines().filter_map(|line| line.strip_prefix("### ")).collect();
    assert_eq!(sections, ["Summary", "Timeline", "Evidence", "What was ruled out", "What is not known", "Actions"]);
    let prose: String = markdown.split("```").step_by(2).collect();
    let outside_code: String = prose.split('`').step_by(2).collect();
    assert!(["<img", "](", "a|b", "\n# e", "\x1b"].iter().all(|markup| !outside_code.contains(markup)), "{markdown}");
    assert!(markdown.starts_with("## ") && markdown.lines().next().unwrap().contains("was flushed"), "{markdown}");
}

#[test]
fn text_fits_the_width_and_is_bold_only_on_a_terminal_that_wants_it() {
    let keycase = Keycase::new();
    let server = flushed(&keycase, "cart:9");
    keycase.line(&format!("why cart:9 -u {} -e before.json --save case.tar.gz", server.url())).ok();
    let narrow = succeeds(keycase.command().args(["report", "case.tar.gz"]).env("COLUMNS", "60"));
    assert!(narrow.lines().all(|line| line.chars().count() <= 60 || line.contains("keycase ")), "{narrow}");
    assert!(!narrow.contains('\x1b'));

    let on_terminal = |no_color: &str| {
        let line = format!("'{}' report case.tar.gz", env!("CARGO_BIN_EXE_keycase"));
        let mut script = Command::new("script");
        script.args(["-qec", &line, "/dev/null"]).current_dir(keycase.path("")).stdin(Stdio::null());
        succeeds(script.env("TERM", "xterm").env("NO_COLOR", no_color))
    };
    assert!(on_terminal("").contains("\x1b[1mcart:9 was flushed"));
    assert!(on_terminal("1").contains("cart:9 was flushed") && !on_terminal("1").contains('\x1b'));
}

#[test]
fn thousands_of_keys_get_a_summary_by_cause_and_prefix_before_any_one_of_them() {
    let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &[]));
    let named = |prefix: &'static str, count| (0..count).map(move |n| format!("{prefix}:{n}"));
    let lost: Vec<_> = named("cache:product", 1200).chain(named("session", 500)).collect();
    let kept: Vec<_> = named("config", 300).collect();
    fs::write(keycase.path("keys"), [&kept[..], &lost].concat().join("\n")).unwrap();
    let target = format!("--keys-from keys -u {} --no-state", server.url());
    server.run_all(lost.iter().chain(&kept).map(|key| format!("SET {key} v")));
    keycase.line(&format!("snapshot {target} -o before.json")).ok();
    server.run_all(lost.iter().map(|key| format!("DEL {key}")));

    let text = keycase.line(&format!("why {target} -e before.json --save case.tar.gz")).ok();
    assert!(text.starts_with("2,000 keys: 1,700 delete, 300 present") && text.lines().count() < 45, "{text}");
    let report = keycase.line("report case.tar.gz --format json").json();
    schema::assert_valid(&report);
    assert_eq!(report["cases"].as_array().unwrap().len(), 2000);
    let groups = report["summary"].as_array().unwrap().iter().filter(|group| group["cause"] == "delete");
    let prefixes = groups.flat_map(|group| group["prefixes"].as_array().unwrap());
    let sessions =
        prefixes.filter(|prefix| prefix["prefix"] == "session:").map(|prefix| prefix["keys"].as_u64().unwrap());
    assert_eq!(sessions.sum::<u64>(), 500);
    for format in ["text", "markdown", "html"] {
        let shown = keycase.line(&format!("report case.tar.gz --format {format}")).ok();
        assert!(shown.find("cache:product:*").unwrap() < shown.find("cache:product:0").unwrap(), "{shown}");
    }
}
