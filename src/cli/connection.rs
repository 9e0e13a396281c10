//! The connection options, which are redis-cli's.

mod url;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use self::url::Parts;
use crate::evidence::Key;
use crate::live::link::Address;
use crate::live::socket::Network;
use crate::live::target::{Credentials, Target};
use crate::live::tls::TlsOptions;
use crate::phrase::shell_word;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Connection")]
#[group(id = "connection")]
pub struct Args {
    /// redis://[USER:PASSWORD@]HOST[:PORT][/DB], rediss:// for TLS, or unix://PATH: any node, or a Sentinel
    #[arg(short = 'u', long = "url", value_name = "URL")]
    url: Option<String>,
    /// Host [default: 127.0.0.1]
    #[arg(short = 'h', long)]
    host: Option<String>,
    /// Port [default: 6379]
    #[arg(short = 'p', long)]
    port: Option<u16>,
    /// Unix socket
    #[arg(short = 's', long, value_name = "PATH")]
    socket: Option<PathBuf>,
    /// Database [default: 0]
    #[arg(short = 'n', long, value_name = "N")]
    db: Option<u32>,
    /// Password; REDISCLI_AUTH keeps it out of the process list
    #[arg(short = 'a', long = "pass", value_name = "PASSWORD", allow_hyphen_values = true)]
    password: Option<OsString>,
    /// ACL user
    #[arg(long)]
    user: Option<String>,
    /// Ask for the password
    #[arg(long)]
    askpass: bool,
    /// Use TLS
    #[arg(long)]
    tls: bool,
    /// CA certificates to trust in place of the system's
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    #[arg(long, value_name = "DIR", hide = true)]
    cacertdir: Option<PathBuf>,
    /// Client certificate
    #[arg(long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The client certificate's private key
    #[arg(long = "key", value_name = "FILE")]
    private_key: Option<PathBuf>,
    /// The name on the server's certificate, when it is not the host dialled, as through a tunnel
    #[arg(long, value_name = "NAME")]
    sni: Option<String>,
    /// Do not check the server's certificate
    #[arg(long)]
    insecure: bool,
    /// Seconds to wait for a connection or a reply [default: 5]
    #[arg(short = 't', long, value_name = "SECONDS", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    /// Read key names as redis-cli quotes them, such as "a\x00b"
    #[arg(long)]
    pub quoted_input: bool,
    /// Which primary, if the Sentinel monitors several
    #[arg(long, value_name = "NAME")]
    master: Option<String>,
    /// Also follow the topology, with your credentials, to this host
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// Dial LOCAL for the node announced as ANNOUNCED, both HOST:PORT
    #[arg(long, value_name = "ANNOUNCED=LOCAL", value_parser = parse_mapping)]
    map: Vec<(Address, Address)>,
    /// Read only the address given
    #[arg(long)]
    no_discover: bool,
    /// redis-cli's flags that make no difference here.
    #[arg(short = 'c', long = "no-auth-warning", short_aliases = ['2', '3', '4', '6'], hide = true, action = clap::ArgAction::Count)]
    ignored_flags: u8,
    #[arg(long = "tls-ciphers", aliases = ["tls-ciphersuites", "name"], hide = true)]
    ignored_options: Vec<String>,
}

impl Args {
    /// The way to the servers, and where to begin. It may prompt for a password.
    pub fn open(&self) -> Result<(Network, Target)> {
        let url = self.parts()?;
        let (address, tls) = (self.address(&url), self.uses_tls(&url));
        let options = TlsOptions {
            cacert: self.cacert.clone(),
            cacertdir: self.cacertdir.clone(),
            cert: self.cert.clone(),
            key: self.private_key.clone(),
            sni: self.sni.clone(),
            insecure: self.insecure,
        };
        let name = self.sni.clone().or(self.host.clone()).or(url.host.clone());
        let sentinel_password = secret("KEYCASE_SENTINEL_AUTH");
        let target = Target {
            db: self.db()?,
            credentials: self.credentials(url)?,
            sentinel_credentials: sentinel_password.map(|password| Credentials { user: None, password }),
            master: self.master.clone(),
            tls,
            verified_name: name.filter(|_| tls && !self.insecure),
            discover: !self.no_discover,
            allowed_hosts: self.allow_host.clone(),
            mapped: self.map.clone(),
            address,
        };
        Ok((Network::new(self.timeout(), tls.then_some(&options))?, target))
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(5))
    }

    pub fn db(&self) -> Result<u32> {
        Ok(self.typed_db()?.unwrap_or(0))
    }

    pub fn typed_db(&self) -> Result<Option<u32>> {
        Ok(self.db.or(self.parts()?.db))
    }

    /// A key or a pattern as the user typed it.
    pub fn key(&self, typed: Vec<u8>) -> Result<Key> {
        match typed.as_slice() {
            _ if !self.quoted_input => Ok(Key(typed)),
            [b'"', inside @ .., b'"'] => Ok(Key::unescape(inside)),
            [b'\'', inside @ .., b'\''] => Ok(inside.into()),
            [b'"' | b'\'', ..] => bail!("{} has no closing quote, which --quoted-input needs", Key(typed)),
            _ => Ok(Key(typed)),
        }
    }

    /// The options that lead to the same place, without the password, for commands that we suggest.
    pub fn words(&self) -> Result<String> {
        let url = self.parts()?;
        let scheme = if self.uses_tls(&url) { "rediss" } else { "redis" };
        let mut words = match self.address(&url) {
            Address::Unix(path) => format!("-s {}", shell_word(&path.to_string_lossy())),
            tcp => format!("-u {}", shell_word(&format!("{scheme}://{tcp}"))),
        };
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.to_string_lossy().into_owned());
        let options = [
            ("-n", Some(self.db()?).filter(|&db| db != 0).map(|db| db.to_string())),
            ("--user", self.user.clone().or(url.user.filter(|_| url.password.is_some()))),
            ("--cacert", path(&self.cacert)),
            ("--cacertdir", path(&self.cacertdir)),
            ("--cert", path(&self.cert)),
            ("--key", path(&self.private_key)),
            ("--sni", self.sni.clone()),
            ("--master", self.master.clone()),
        ];
        let hosts = self.allow_host.iter().map(|host| ("--allow-host", Some(host.clone())));
        let maps = self.map.iter().map(|(announced, local)| ("--map", Some(format!("{announced}={local}"))));
        for (option, value) in options.into_iter().chain(hosts).chain(maps) {
            words.extend(value.map(|value| format!(" {option} {}", shell_word(&value))));
        }
        let had_password = self.askpass || self.password.is_some() || url.password.is_some();
        let flags =
            [(had_password, " --askpass"), (self.insecure, " --insecure"), (self.no_discover, " --no-discover")];
        words.extend(flags.into_iter().filter_map(|(set, flag)| set.then_some(flag)));
        Ok(words)
    }

    fn address(&self, url: &Parts) -> Address {
        let host = self.host.as_deref().or(url.host.as_deref()).unwrap_or("127.0.0.1");
        let tcp = || Address::tcp(host, self.port.or(url.port).unwrap_or(6379));
        self.socket.clone().or(url.socket.clone()).map_or_else(tcp, Address::Unix)
    }

    /// Any TLS option implies TLS, so that forgetting `--tls` cannot send a password in the clear.
    fn uses_tls(&self, url: &Parts) -> bool {
        let files = [&self.cacert, &self.cacertdir, &self.cert, &self.private_key];
        self.tls || url.tls || self.sni.is_some() || files.iter().any(|file| file.is_some())
    }

    fn credentials(&self, url: Parts) -> Result<Option<Credentials>> {
        let given = if self.askpass {
            let typed = rpassword::prompt_password("Password: ");
            Some(typed.context("--askpass needs a terminal; set REDISCLI_AUTH")?.into())
        } else {
            self.password.clone().map(OsString::into_vec).or(url.password)
        };
        let user = self.user.clone().or(url.user.clone());
        Ok(match given.or_else(|| secret("REDISCLI_AUTH")).or_else(|| secret("VALKEYCLI_AUTH")) {
            Some(password) => Some(Credentials { user, password }),
            // redis-cli reads `redis://WORD@host` as a password.
            None if self.user.is_none() => url.user.map(|word| Credentials { user: None, password: word.into() }),
            None => Some(Credentials { user, password: Vec::new() }),
        })
    }

    fn parts(&self) -> Result<Parts> {
        let host_is_a_url = self.host.as_ref().is_some_and(|host| host.contains(['@', '/']));
        ensure!(!host_is_a_url, "-h takes a host name alone; give a URL with -u");
        self.url.as_deref().map_or(Ok(Parts::default()), url::parse)
    }
}

fn secret(variable: &str) -> Option<Vec<u8>> {
    std::env::var_os(variable).map(OsString::into_vec).filter(|secret| !secret.is_empty())
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let timeout = seconds.or(humantime::parse_duration(text).ok()).ok_or("expected seconds, such as 5 or 0.5")?;
    // To redis-cli 0 means for ever, and here every wait ends.
    let longest = Duration::from_secs(3600);
    Ok(if timeout.is_zero() { longest } else { timeout.min(longest) })
}

fn parse_mapping(text: &str) -> Result<(Address, Address), &'static str> {
    let pair = text.split_once('=').and_then(|(announced, local)| Address::parse(announced).zip(Address::parse(local)));
    pair.ok_or("expected HOST:PORT=HOST:PORT, such as 10.0.0.6:6379=127.0.0.1:16379")
}
