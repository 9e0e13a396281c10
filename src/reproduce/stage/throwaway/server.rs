//! One throwaway server, and the only connections in keycase that carry a scenario's writes.
//!
//! A connection can be opened only to a [`Server`], whose process we started, and only with the password made for it.

use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use redis::Cmd;
use tempfile::TempDir;

use super::port::free_port;
use super::process::{PATIENCE, Process, Program, private_folder};
use crate::evidence::Reading;
use crate::live::link::Reply;

/// Fields drop in order: the process ends before its folder goes.
pub struct Server {
    process: Option<Process>,
    client: Option<Wire>,
    folder: TempDir,
    pub port: u16,
    password: String,
    config: String,
}

impl Server {
    /// `settings` are lines of a redis.conf.
    pub fn launch(program: &Program, password: &str, settings: &str) -> Result<Self> {
        let debug = if program.version.has_redis(7, 0) { "enable-debug-command local\n" } else { "" };
        let config = format!(
            "save \"\"\nrepl-diskless-sync-delay 0\n{debug}{settings}\
             bind 127.0.0.1\ndir data\nrequirepass {password}\nmasterauth {password}\n"
        );
        let folder = private_folder()?;
        let mut server = Self { process: None, client: None, folder, port: 0, password: password.into(), config };
        // Another program can take a port between our finding it free and the server's binding it.
        let mut attempt = || {
            server.port = free_port()?;
            server.start(program)
        };
        attempt().or_else(|_| attempt())?;
        Ok(server)
    }

    pub fn start(&mut self, program: &Program) -> Result<()> {
        self.kill();
        program.check_interruption()?;
        std::fs::create_dir_all(self.data())?;
        self.process = Some(program.serve(self.folder.path(), &format!("{}port {}\n", self.config, self.port))?);
        self.client = Some(self.connect()?);
        Ok(())
    }

    pub fn kill(&mut self) {
        (self.process, self.client) = (None, None);
    }

    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// The folder of its RDB and AOF files.
    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    pub fn connect(&self) -> Result<Wire> {
        ensure!(self.is_running(), "the node is down");
        let stream = TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, self.port).into(), PATIENCE)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let mut wire = Wire { stream, parser: redis::Parser::new() };
        wire.post(&[command(&["AUTH", &self.password])])?;
        ensure!(wire.receive()?.error().is_none(), "port {} is not the server that keycase started", self.port);
        Ok(wire)
    }

    pub fn pipeline(&mut self, commands: &[Cmd]) -> Result<Vec<Reply>> {
        let client = self.client.as_mut().context("the node is down")?;
        client.post(commands)?;
        commands.iter().map(|_| client.receive()).collect()
    }

    /// The reply to a command that must succeed.
    pub fn demand(&mut self, command: Cmd) -> Result<Reply> {
        match self.pipeline(&[command])?.remove(0) {
            Reply::Error(error) => bail!("the server said {error}"),
            reply => Ok(reply),
        }
    }

    pub fn run(&mut self, words: &[&str]) -> Result<Reply> {
        self.demand(command(words))
    }

    pub fn info(&mut self) -> Result<Reading> {
        Ok(self.run(&["INFO"])?.reading())
    }
}

pub fn command(words: &[&str]) -> Cmd {
    let mut command = Cmd::new();
    command.arg(words);
    command
}

pub struct Wire {
    stream: TcpStream,
    parser: redis::Parser,
}

impl Wire {
    /// Sends commands without reading their replies.
    pub fn post(&mut self, commands: &[Cmd]) -> Result<()> {
        let packed: Vec<_> = commands.iter().map(Cmd::get_packed_command).collect();
        self.stream.write_all(&packed.concat()).context("the server stopped reading")
    }

    pub fn receive(&mut self) -> Result<Reply> {
        Ok(self.parser.parse_value(&mut self.stream).context("the server stopped answering")?.into())
    }
}
