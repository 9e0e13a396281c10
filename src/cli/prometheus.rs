//! The options that name a Prometheus server and the series to read from it.

use std::env;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::files::text;
use crate::prometheus::{Credentials, Options};

const PASSWORD_VARIABLE: &str = "KEYCASE_PROMETHEUS_PASSWORD";
const TOKEN_VARIABLE: &str = "KEYCASE_PROMETHEUS_TOKEN";

#[derive(clap::Args)]
#[group(id = "metrics")]
#[command(next_help_heading = "Prometheus")]
pub struct Args {
    /// Read counter history from this Prometheus, which scrapes redis_exporter
    #[arg(long, value_name = "URL")]
    prometheus: Option<String>,
    /// The labels of the node's series, such as pod=cache-0 [default: found by run id or address]
    #[arg(long, value_name = "LABELS", requires = "prometheus")]
    selector: Option<String>,
    /// Basic authentication, with the password in KEYCASE_PROMETHEUS_PASSWORD
    #[arg(long, value_name = "USER", requires = "prometheus")]
    prometheus_user: Option<String>,
    /// Bearer authentication; KEYCASE_PROMETHEUS_TOKEN does the same
    #[arg(long, value_name = "FILE", requires = "prometheus", conflicts_with = "prometheus_user")]
    prometheus_token_file: Option<PathBuf>,
    /// The tenant of Mimir or Cortex, sent as X-Scope-OrgID
    #[arg(long, value_name = "ID", requires = "prometheus")]
    prometheus_tenant: Option<String>,
    /// The authority that signed Prometheus's certificate [default: the system's]
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    prometheus_cacert: Option<PathBuf>,
}

impl Args {
    pub fn options(&self) -> Result<Option<Options>> {
        let Some(url) = &self.prometheus else { return Ok(None) };
        let mut options = Options::at(url)?;
        options.credentials = self.credentials(options.credentials.take())?;
        options.selector = self.selector.as_deref().map(str::parse).transpose()?.unwrap_or_default();
        options.tenant = self.prometheus_tenant.clone();
        options.cacert = self.prometheus_cacert.clone();
        Ok(Some(options))
    }

    fn credentials(&self, in_url: Option<Credentials>) -> Result<Option<Credentials>> {
        let variable = |name| env::var(name).ok().filter(|secret| !secret.is_empty());
        if let Some(path) = &self.prometheus_token_file {
            let token = String::from_utf8_lossy(&text::read(path, 1 << 20)?).trim().to_owned();
            ensure!(!token.is_empty(), "{} is empty; it should hold the bearer token", path.display());
            return Ok(Some(Credentials::Bearer(token)));
        }
        let (user, password) = match (self.prometheus_user.as_deref(), in_url) {
            (Some(given), _) => match given.split_once(':') {
                Some((user, password)) => (user.to_owned(), Some(password.to_owned())),
                None => (given.to_owned(), None),
            },
            (None, Some(Credentials::Basic { user, password })) => (user, Some(password).filter(|it| !it.is_empty())),
            (None, _) => return Ok(variable(TOKEN_VARIABLE).map(|token| Credentials::Bearer(token.trim().into()))),
        };
        let password = password.or_else(|| variable(PASSWORD_VARIABLE)).unwrap_or_default();
        Ok(Some(Credentials::Basic { user, password }))
    }
}
