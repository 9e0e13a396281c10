//! The options that name a Prometheus server and the series to read from it.

use std::path::PathBuf;

use anyhow::Result;

use crate::prometheus::Options;

#[derive(clap::Args)]
#[group(id = "metrics")]
#[command(next_help_heading = "Prometheus")]
pub struct Args {
    /// Read counter history from this Prometheus, which scrapes redis_exporter
    #[arg(long, value_name = "URL")]
    prometheus: Option<String>,
    /// The labels of the node's series, such as instance="10.0.0.5:9121" [default: found by run id or address]
    #[arg(long, value_name = "LABELS", requires = "prometheus")]
    selector: Option<String>,
    /// The authority that signed Prometheus's certificate
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    prometheus_cacert: Option<PathBuf>,
}

impl Args {
    pub fn options(&self) -> Result<Option<Options>> {
        let Some(url) = &self.prometheus else { return Ok(None) };
        let (selector, cacert) = (self.selector.clone(), self.prometheus_cacert.clone());
        Ok(Some(Options { url: url.parse()?, selector, credentials: None, cacert }))
    }
}
