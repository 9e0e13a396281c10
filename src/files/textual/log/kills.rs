//! Kills for lack of memory, as the kernel and Kubernetes report them.

use std::sync::LazyLock;

use regex::Regex;

use crate::evidence::{Moment, Span};
use crate::files::textual::lines::pattern;
use crate::files::textual::stamp::Stamp;

const SERVERS: [&str; 4] = ["redis", "valkey", "keydb", "dragonfly"];
const SIDECARS: [&str; 4] = ["exporter", "metrics", "sentinel", "operator"];

pub struct Kill {
    /// As the host numbers it, which is not as a container does.
    pub process_id: Option<u32>,
    pub stamp: Stamp,
    pub line: u64,
}

#[derive(Default)]
pub struct Kills {
    /// Whether the text reports any such kill, of a server or of something else.
    pub recognised: bool,
    last_process_id: Option<u32>,
    /// Whether the container being described runs something else than the server.
    other_container: bool,
    /// Whether its heading names a sidecar, which may run the server's own image.
    sidecar: bool,
    killed_at_line: Option<u64>,
    finished: Stamp,
}

impl Kills {
    pub fn absorb(&mut self, text: &str, number: u64, now: Moment) -> Option<Kill> {
        static KERNEL: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?:ut of memory[^:]*: Kill|Killed) process ([0-9]+)(?:, UID [0-9]+,)? \(([^)]*)\)")
        });
        let Some(found) = KERNEL.captures(text) else { return self.describe(text, number, now) };
        self.recognised = true;
        let process_id = found[1].parse().ok();
        let is_server = SERVERS.iter().any(|name| matches!(found[2].strip_prefix(name), Some("" | "-server")));
        // Older kernels write two lines for one kill.
        if !is_server || std::mem::replace(&mut self.last_process_id, process_id) == process_id {
            return None;
        }
        let stamp = Stamp::find(&text[..found.get_match().start()], now).unwrap_or_default();
        Some(Kill { process_id, stamp, line: number })
    }

    /// `kubectl describe pod`, and `kubectl get pod` as YAML or JSON.
    fn describe(&mut self, text: &str, number: u64, now: Moment) -> Option<Kill> {
        let (name, value) = text.split_once(':')?;
        let (name, value) = (name.trim_matches(['"', '-', ' ']), value.trim_matches(['"', ',', ' ', '\t']));
        let names = |words: &[&str], text: &str| words.iter().any(|word| text.contains(word));
        match name {
            "Image" | "image" => {
                let kill = self.close();
                let image = value.rsplit('/').next().unwrap_or_default();
                self.other_container = self.sidecar || !names(&SERVERS, value) || names(&SIDECARS, image);
                return kill;
            }
            "State" | "Last State" | "state" | "lastState" => return self.close(),
            "Reason" | "reason" if value == "OOMKilled" => {
                (self.recognised, self.killed_at_line) = (true, Some(number))
            }
            "Finished" | "finishedAt" => {
                self.finished = match Stamp::find(value, now) {
                    // The runtime notes the end once the process's memory has been freed.
                    Some(Stamp::Exact(end)) => Stamp::Exact(Span::new(end.from.plus_ms(-5000), end.to)),
                    _ => Stamp::Missing,
                };
            }
            _ if value.is_empty() && !name.contains(char::is_uppercase) => self.sidecar = names(&SIDECARS, name),
            _ => {}
        }
        None
    }

    pub fn close(&mut self) -> Option<Kill> {
        let stamp = std::mem::take(&mut self.finished);
        let line = self.killed_at_line.take().filter(|_| !self.other_container)?;
        Some(Kill { process_id: None, stamp, line })
    }
}
