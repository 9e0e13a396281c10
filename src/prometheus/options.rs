//! Where Prometheus is and how to be let in.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use url::Url;

use super::Selector;

/// It has no `Debug`, since it holds credentials.
#[derive(Clone)]
pub struct Options {
    /// What stands before `/api/v1`, without a user or password. Its query may hold a secret.
    pub url: Url,
    pub selector: Selector,
    pub credentials: Option<Credentials>,
    pub tenant: Option<String>,
    pub cacert: Option<PathBuf>,
}

#[derive(Clone)]
pub enum Credentials {
    Basic { user: String, password: String },
    Bearer(String),
}

impl Options {
    /// Takes the server's address, or that of one of its pages as a browser shows it. No error repeats it.
    pub fn at(address: &str) -> Result<Self> {
        const HINT: &str = "--prometheus wants a URL such as http://prometheus:9090, with any /, ?, # or @ in a \
                            password percent-encoded";
        let address = address.trim();
        let address = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
        let mut url = Url::parse(&address).context(HINT)?;
        let misplaced_password = url[url::Position::BeforePath..].contains('@');
        ensure!(matches!(url.scheme(), "http" | "https") && !misplaced_password, HINT);

        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = (decoded(url.username()), decoded(url.password().unwrap_or_default()));
        let credentials = (!user.is_empty() || !password.is_empty()).then_some(Credentials::Basic { user, password });
        let _ = (url.set_username(""), url.set_password(None));

        let path = url.path().trim_end_matches('/').to_owned();
        let pages = ["/api/v1/query_range", "/api/v1/query", "/api/v1", "/graph", "/query", "/targets"];
        let base = pages.iter().find_map(|page| path.strip_suffix(page));
        url.set_path(base.unwrap_or(&path));
        url.set_fragment(None);
        if base.is_some() {
            url.set_query(None);
        }
        Ok(Self { url, selector: Selector::default(), credentials, tenant: None, cacert: None })
    }

    /// The address as it may be shown.
    pub(super) fn name(&self) -> String {
        self.url[..url::Position::AfterPath].trim_end_matches('/').to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_copied_from_a_browser_names_the_server() {
        for address in ["prom:9090", "http://prom:9090/", "http://me:p%40ss@prom:9090/graph?g0.expr=up#x"] {
            assert_eq!(Options::at(address).unwrap().name(), "http://prom:9090");
        }
        assert_eq!(
            Options::at("https://a/mimir/prometheus/api/v1/?key=x").unwrap().name(),
            "https://a/mimir/prometheus"
        );
    }

    #[test]
    fn a_password_that_breaks_the_url_is_not_repeated() {
        for address in ["http://me:12/hunter2@prom", "http://me:hunter2#@prom", "ftp://me:hunter2@prom"] {
            let error = format!("{:#}", Options::at(address).err().unwrap());
            assert!(error.contains("percent-encoded") && !error.contains("hunter2"), "{error}");
        }
    }
}
