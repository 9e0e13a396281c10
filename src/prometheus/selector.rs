//! Label matchers. They are parsed and written anew, so that a label's value is never more than a value.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::{Context, Error, Result};
use regex::Regex;

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector(Vec<Matcher>);

#[derive(Clone, Debug, PartialEq)]
struct Matcher {
    name: String,
    sign: String,
    value: String,
}

impl Selector {
    /// Matches these labels, leaving out those whose names only recent servers can be asked for.
    pub(super) fn of<'a>(labels: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let labels = labels.into_iter().filter(|(name, _)| plain(name));
        Self(
            labels
                .map(|(name, value)| Matcher { name: name.clone(), sign: "=".into(), value: value.clone() })
                .collect(),
        )
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// PromQL for the series of these metrics.
    pub(super) fn series(&self, metrics: &[&str]) -> String {
        let sign = if metrics.len() == 1 { "=" } else { "=~" };
        let name = Matcher { name: "__name__".into(), sign: sign.into(), value: metrics.join("|") };
        format!("{{{}}}", Self([vec![name], self.0.clone()].concat()))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each =
            self.0.iter().map(|Matcher { name, sign, value }| format!("{name}{sign}{}", serde_json::json!(value)));
        out.write_str(&each.collect::<Vec<_>>().join(","))
    }
}

impl FromStr for Selector {
    type Err = Error;

    /// Braces, a metric's name before them and quotes are optional, since a shell takes quotes away.
    fn from_str(text: &str) -> Result<Self> {
        static MATCHER: LazyLock<Regex> = LazyLock::new(|| {
            let value = r#""((?:[^"\\]|\\.)*)"|'([^']*)'|`([^`]*)`|([^,"'`{}\s]+)"#;
            Regex::new(&format!(r"^([A-Za-z_][A-Za-z0-9_]*)\s*(=~|!~|!=|=)\s*(?:{value})\s*(?:,\s*|$)"))
                .expect("the pattern is valid")
        });
        let braced = text.trim().strip_suffix('}').and_then(|rest| rest.split_once('{'));
        let mut rest = braced.filter(|(metric, _)| !metric.contains('=')).map_or(text, |(_, inside)| inside).trim();
        let mut matchers = Vec::new();
        while matchers.is_empty() || !rest.is_empty() {
            let found = MATCHER.captures(rest).with_context(|| {
                format!("--selector wants labels such as 'job=\"redis\",pod=~\"cache-.*\"', and stops at `{rest}`")
            })?;
            let value = match found.get(3).map(|quoted| quoted.as_str()) {
                Some(quoted) => serde_json::from_str(&format!("\"{quoted}\"")).unwrap_or_else(|_| quoted.to_owned()),
                None => found.iter().skip(4).flatten().map(|part| part.as_str()).collect(),
            };
            matchers.push(Matcher { name: found[1].into(), sign: found[2].into(), value });
            rest = &rest[found[0].len()..];
        }
        matchers.retain(|matcher| matcher.name != "__name__");
        Ok(Self(matchers))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_means_the_same_with_or_without_braces_and_quotes() {
        for text in [r#"redis_up{job="a", pod=~"c-\\d"}"#, r"job=a,pod=~c-\d", r"{job='a',pod=~`c-\d`,}"] {
            assert_eq!(text.parse::<Selector>().unwrap().to_string(), r#"job="a",pod=~"c-\\d""#);
        }
    }

    #[test]
    fn nothing_but_labels_gets_into_a_query() {
        for text in [r#"job="a"} or vector(1) or up{job="b""#, "", "cache-0", "job=a b"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
        let labels = Labels::from([("pod".into(), "\"} or up{\\\n".into()), ("a\"}".into(), "b".into())]);
        assert_eq!(Selector::of(&labels).series(&["m"]), r#"{__name__="m",pod="\"} or up{\\\n"}"#);
    }
}
