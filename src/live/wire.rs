//! Requests and replies over a real connection, with limits on what a server may send back.

use std::io::{self, ErrorKind, Read, Write};
use std::net::IpAddr;
use std::thread;
use std::time::Duration;

use super::link::{Link, LinkError, Reply};
use super::request::Request;
use super::socket::{Stream, describe};

/// No honest answer to one exchange comes near these. Lines are counted since each can become a value in memory.
const MOST_REPLY_BYTES: usize = 32 << 20;
const MOST_REPLY_LINES: usize = 500_000;
/// Errors are quoted in reports.
const MOST_ERROR_CHARACTERS: usize = 300;

pub(super) struct Connection {
    stream: Stream,
    parser: redis::Parser,
    timeout: Duration,
}

impl Connection {
    pub fn new(stream: Stream, timeout: Duration) -> Self {
        Self { stream, parser: redis::Parser::new(), timeout }
    }
}

impl Link for Connection {
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, LinkError> {
        self.exchange_paced(requests, usize::MAX, Duration::ZERO)
    }

    fn exchange_paced(&mut self, requests: &[Request], burst: usize, pause: Duration) -> Result<Vec<Reply>, LinkError> {
        self.stream.allow(self.timeout);
        for (index, burst) in requests.chunks(burst).enumerate() {
            if index > 0 {
                thread::sleep(pause);
            }
            let mut packed = Vec::new();
            burst.iter().for_each(|request| request.pack(&mut packed));
            // A server that turns us away may close before we have finished writing; its reason is still there to read.
            let _ = self.stream.write_all(&packed).and_then(|()| self.stream.flush());
        }

        let mut incoming =
            Watched { stream: &mut self.stream, timeout: self.timeout, bytes: 0, lines: 0, failure: None };
        let mut replies: Vec<Reply> = Vec::with_capacity(requests.len());
        while replies.len() < requests.len() {
            let Ok(value) = self.parser.parse_value(&mut incoming) else {
                return Err(match (incoming.failure.unwrap_or(LinkError::NotRedis), replies.as_slice()) {
                    (LinkError::Closed, [Reply::Error(parting_words)]) => LinkError::Denied(parting_words.clone()),
                    (failure, _) => failure,
                });
            };
            replies.push(value.into());
        }
        Ok(replies)
    }

    fn peer(&self) -> Option<IpAddr> {
        self.stream.peer()
    }
}

impl From<redis::Value> for Reply {
    fn from(value: redis::Value) -> Self {
        match value {
            redis::Value::Int(number) => Self::Integer(number),
            redis::Value::BulkString(bytes) => Self::Bytes(bytes),
            redis::Value::SimpleString(text) => Self::Bytes(text.into()),
            redis::Value::Okay => Self::Bytes("OK".into()),
            redis::Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            redis::Value::ServerError(error) => {
                let line = format!("{} {}", error.code(), error.details().unwrap_or_default());
                Self::Error(line.chars().take(MOST_ERROR_CHARACTERS).collect())
            }
            _ => Self::Nil,
        }
    }
}

/// Holds one exchange to the limits, and keeps the failure that the parser would fold into its own.
struct Watched<'a> {
    stream: &'a mut Stream,
    timeout: Duration,
    bytes: usize,
    lines: usize,
    failure: Option<LinkError>,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.failure = Some(match self.stream.read(buffer) {
            Ok(0) => LinkError::Closed,
            Ok(_) if self.bytes > MOST_REPLY_BYTES || self.lines > MOST_REPLY_LINES => LinkError::Flooding,
            Ok(count) => {
                self.bytes += count;
                self.lines += memchr::memchr_iter(b'\n', &buffer[..count]).count();
                return Ok(count);
            }
            Err(error) => describe(&error, self.timeout),
        });
        Err(ErrorKind::Other.into())
    }
}
