//! The HTML report in headless Chromium.

use std::io::ErrorKind;
use std::net::TcpListener;

use super::*;

/// Loads a page with a profile of its own, and with no way to reach any host but loopback.
fn chromium(keycase: &Keycase, options: &[&str]) -> String {
    let mut command = Command::new("chromium");
    command.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--no-proxy-server",
    ]);
    command.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1").args(["--window-size=1100,2400"]);
    command.arg(format!("--user-data-dir={}", keycase.path("profile").display())).env("HOME", keycase.path(""));
    succeeds(command.args(options).arg(keycase.path("case.html")).current_dir(keycase.path("")))
}

#[test]
fn a_key_named_like_a_script_stays_text_and_the_page_draws_in_light_dark_and_print() {
    let server = evicting(&newest_build(), &[]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let key = format!("</title></text><script>document.title=6*7</script><img/src=http://{address}/>");
    let watch = Watch::start(&server, ENABLE);
    let keycase = &watch.keycase;
    server.run_all([format!("SET {key} v"), format!("GET {key}"), "GET missing".into()]);
    evict(&server, &key);
    watch.catch_up(&server);
    let arguments = ["why", &key, "-u", &server.url(), "-e", "rec", "--note", &format!("0s {key}"), "--format", "html"];
    let html = keycase.run(&arguments).ok();

    // Escaping must be enough by itself, so the page is loaded without its content security policy.
    let unguarded: Vec<_> = html.lines().filter(|line| !line.contains("Content-Security-Policy")).collect();
    assert_eq!(unguarded.len() + 1, html.lines().count());
    fs::write(keycase.path("case.html"), unguarded.join("\n")).unwrap();
    let dom = chromium(keycase, &["--dump-dom"]);
    let as_text = key.replace('<', "&lt;").replace('>', "&gt;");
    assert!(dom.contains(&format!("<title>{as_text} was evicted")) && dom.contains(&format!("<h1>{as_text}")), "{dom}");
    assert!(["<script", "<img", "<link", " href=", "url("].iter().all(|loads| !dom.contains(loads)), "{dom}");
    for part in ["Evictions", "Expiries", "Delete commands", "Memory against maxmemory"] {
        assert!(dom.contains(&format!("<figcaption><strong>{part}")), "{part}: {dom}");
    }
    assert!(dom.contains("was last seen") && dom.contains("class=\"node primary\"") && dom.contains("evictions.seen"));

    fs::write(keycase.path("case.html"), html).unwrap();
    chromium(keycase, &["--screenshot=light.png"]);
    chromium(keycase, &["--screenshot=dark.png", "--blink-settings=preferredColorScheme=0"]);
    chromium(keycase, &["--print-to-pdf=print.pdf"]);
    let [light, dark, print] = ["light.png", "dark.png", "print.pdf"].map(|name| fs::read(keycase.path(name)).unwrap());
    assert!(light != dark && light.len().min(dark.len()) > 30_000 && print.starts_with(b"%PDF"));
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
