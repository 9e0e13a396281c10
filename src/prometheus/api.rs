//! The two calls of Prometheus's HTTP API that are used, and their failures in words that name the fix.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::selector::Labels;
use super::{Credentials, Options};
use crate::evidence::{Moment, Span};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_ANSWER_BYTES: u64 = 128 << 20;

pub struct Api<'a> {
    options: &'a Options,
    agent: ureq::Agent,
    authorization: Option<String>,
}

/// The moments at which a query is evaluated. The last is the end of the range.
#[derive(Clone, Copy)]
pub struct Grid {
    start: Moment,
    pub step_ms: i64,
    pub points: usize,
}

impl Grid {
    pub fn over(range: Span, most_points: usize) -> Self {
        let step_ms = (range.ms() / most_points as i64 / 1000 + 1) * 1000;
        let steps = range.ms() / step_ms + 1;
        Self { start: range.to.plus_ms(-steps * step_ms), step_ms, points: steps as usize + 1 }
    }
}

pub struct Series {
    pub labels: Labels,
    /// Values by their place on the grid.
    pub values: Vec<(usize, f64)>,
}

#[derive(Deserialize)]
struct Answer<T> {
    data: Option<T>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Matrix {
    result: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    metric: Labels,
    #[serde(default)]
    values: Vec<(f64, String)>,
}

impl<'a> Api<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        let authorization = options.credentials.as_ref().map(|credentials| match credentials {
            Credentials::Basic { user, password } => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
            }
            Credentials::Bearer(token) => format!("Bearer {}", token.strip_prefix("Bearer ").unwrap_or(token)),
        });
        let fits_a_header = |text: &String| text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        ensure!(
            authorization.iter().chain(&options.tenant).all(fits_a_header),
            "the token or the tenant holds a line break or a character that is not ASCII"
        );
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(ANSWER_TIMEOUT))
            .user_agent(concat!("keycase/", env!("CARGO_PKG_VERSION")));
        if options.url.scheme() == "https" {
            config = config.tls_config(tls(options)?);
        }
        if is_loopback(&options.url) {
            config = config.proxy(None);
        }
        Ok(Self { options, agent: config.build().into(), authorization })
    }

    /// The labels of the series that exist in or near the range.
    pub fn series(&self, query: &str, range: Span) -> Result<Vec<Labels>> {
        self.get("series", &[("match[]", query), ("start", &seconds(range.from.0)), ("end", &seconds(range.to.0))])
    }

    pub fn range(&self, query: &str, grid: Grid) -> Result<Vec<Series>> {
        let end = grid.start.plus_ms((grid.points as i64 - 1) * grid.step_ms);
        let [start, end, step] = [grid.start.0, end.0, grid.step_ms].map(seconds);
        let matrix: Matrix =
            self.get("query_range", &[("query", query), ("start", &start), ("end", &end), ("step", &step)])?;
        // Servers that cache their answers move the grid a little, and move it alike for every query.
        let point = |(at, value): (f64, String)| {
            let place = ((at * 1000.0 - grid.start.0 as f64 + 0.5) / grid.step_ms as f64).floor();
            let value = value.parse().ok().filter(|value: &f64| value.is_finite())?;
            (0.0..grid.points as f64).contains(&place).then_some((place as usize, value))
        };
        let series =
            |row: Row| Series { labels: row.metric, values: row.values.into_iter().filter_map(point).collect() };
        Ok(matrix.result.into_iter().map(series).collect())
    }

    fn get<T: DeserializeOwned>(&self, call: &str, parameters: &[(&str, &str)]) -> Result<T> {
        let mut url = self.options.url.clone();
        url.set_path(&format!("{}/api/v1/{call}", self.options.url.path().trim_end_matches('/')));
        url.query_pairs_mut().extend_pairs(parameters);
        let mut request = self.agent.get(url.as_str());
        for (name, value) in [("Authorization", &self.authorization), ("X-Scope-OrgID", &self.options.tenant)] {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        let mut response = request.call().map_err(|error| self.explain(error))?;
        let status = response.status().as_u16();
        match status {
            401 | 403 if self.authorization.is_some() => bail!("it rejected the credentials (HTTP {status})"),
            401 | 403 => bail!(
                "it wants credentials (HTTP {status}); give --prometheus-user, --prometheus-token-file or \
                 --prometheus-tenant"
            ),
            300..=399 => bail!(
                "it redirects elsewhere (HTTP {status}), perhaps to a login page; give the URL that serves /api/v1"
            ),
            _ => {}
        }
        let body = response.body_mut().with_config().limit(MOST_ANSWER_BYTES).read_to_vec();
        match serde_json::from_slice(&body.map_err(|error| self.explain(error))?) {
            Ok(Answer { data: Some(data), error: None }) if status == 200 => Ok(data),
            Ok(Answer { error: Some(error), .. }) => bail!("it refused a query: {}", self.without_secrets(&error)),
            _ if status >= 500 || status == 429 => bail!("it cannot answer now (HTTP {status}); try again"),
            _ => bail!(
                "its answer is not that of Prometheus's API (HTTP {status}); give the URL that stands before /api/v1, \
                 not that of the exporter or of Grafana"
            ),
        }
    }

    fn explain(&self, error: ureq::Error) -> anyhow::Error {
        let said = self.without_secrets(&error.to_string());
        match error {
            ureq::Error::Timeout(_) => anyhow!("it did not answer in time; check the address, or narrow the window"),
            ureq::Error::BodyExceedsLimit(_) => {
                anyhow!("its answer is larger than {} MiB; narrow it with --selector", MOST_ANSWER_BYTES >> 20)
            }
            _ if said.contains("UnknownIssuer") => {
                anyhow!("its certificate is not signed by a trusted authority; give its CA with --prometheus-cacert")
            }
            _ => anyhow!("{said}; check the address, and whether it is http or https"),
        }
    }

    /// A server's words, which may repeat the request.
    fn without_secrets(&self, text: &str) -> String {
        let given = self.options.credentials.iter().map(|credentials| match credentials {
            Credentials::Basic { password: secret, .. } | Credentials::Bearer(secret) => secret.as_str(),
        });
        let sent = self.authorization.iter().filter_map(|header| Some(header.split_once(' ')?.1));
        let secrets = sent.chain(given).chain(self.options.url.query()).filter(|secret| !secret.is_empty());
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "***")).chars().take(300).collect()
    }
}

fn seconds(ms: i64) -> String {
    format!("{:.3}", ms as f64 / 1000.0)
}

fn is_loopback(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(url::Host::Domain("localhost")),
    }
}

fn tls(options: &Options) -> Result<TlsConfig> {
    let roots = match &options.cacert {
        Some(path) => {
            let found = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            found.ok().filter(|found| !found.is_empty()).with_context(|| {
                format!("cannot read a PEM certificate from {} for --prometheus-cacert", path.display())
            })?
        }
        None => rustls_native_certs::load_native_certs().certs,
    };
    let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    #[allow(deprecated, reason = "ring builds with nothing but a C compiler")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots));
    Ok(builder.unversioned_rustls_crypto_provider(provider).build())
}
