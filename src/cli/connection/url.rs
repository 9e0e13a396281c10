//! The URLs that `-u` takes.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use percent_encoding::percent_decode_str;
use url::Url;

/// What a URL says.
#[derive(Default)]
pub struct Parts {
    pub host: Option<String>,
    pub port: Option<u16>,
    pub socket: Option<PathBuf>,
    pub db: Option<u32>,
    pub user: Option<String>,
    pub password: Option<Vec<u8>>,
    pub tls: bool,
}

/// Its errors never quote the URL, which may hold a password.
pub fn parse(text: &str) -> Result<Parts> {
    let malformed = || {
        anyhow!(
            "-u takes redis://[USER:PASSWORD@]HOST[:PORT][/DB]; percent-encode any / ? # in a password, or set REDISCLI_AUTH"
        )
    };
    let text = text.trim();
    let url = Url::parse(&if text.contains("://") { text.into() } else { format!("redis://{text}") })
        .map_err(|_| malformed())?;
    // An `@` past the host means that part of a password was taken for the host.
    ensure!(!url[url::Position::BeforePath..].contains('@'), malformed());
    let decoded = |text| percent_decode_str(text).collect::<Vec<u8>>();
    let query = |name: &str| url.query_pairs().find(|(found, _)| found == name).map(|(_, value)| value.into_owned());
    let mut parts = Parts {
        user: Some(String::from_utf8_lossy(&decoded(url.username())).into_owned()).filter(|user| !user.is_empty()),
        password: url.password().map(decoded).or(query("password").map(String::into_bytes)),
        ..Parts::default()
    };
    let db = match url.scheme() {
        "unix" | "redis+unix" | "valkey+unix" => {
            parts.socket = Some(OsString::from_vec(decoded(url.path())).into());
            query("db")
        }
        scheme @ ("redis" | "valkey" | "rediss" | "valkeys") => {
            parts.tls = matches!(scheme, "rediss" | "valkeys");
            (parts.host, parts.port) = (Some(url.host_str().ok_or_else(malformed)?.to_owned()), url.port());
            Some(url.path().trim_matches('/').to_owned()).filter(|db| !db.is_empty()).or(query("db"))
        }
        _ => return Err(malformed()),
    };
    parts.db = db.map(|db| db.parse().map_err(|_| malformed())).transpose()?;
    Ok(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_its_parts_decoded() {
        let parts = parse("rediss://app:p%40ss@[::1]:7000/3").unwrap();
        assert_eq!((parts.user.unwrap(), parts.password.unwrap()), ("app".into(), b"p@ss".to_vec()));
        assert_eq!((parts.port, parts.db, parts.tls), (Some(7000), Some(3), true));
    }

    #[test]
    fn a_password_that_breaks_the_url_is_neither_dialled_nor_quoted() {
        for url in
            ["redis://:hunter2/x@host", "redis://hunter2#x@host", "redis://user:12?hunter2@host", "http://hunter2@h"]
        {
            let message = parse(url).err().expect(url).to_string();
            assert!(!message.contains("hunter2"), "{message}");
        }
    }
}
