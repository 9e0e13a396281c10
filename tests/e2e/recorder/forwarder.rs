//! A TCP forwarder on loopback that can hold events back, as a congested network does.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use crate::support::Server;

pub struct Forwarder {
    pub url: String,
    congested: Arc<AtomicBool>,
}

impl Forwarder {
    pub fn to(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("redis://{}", listener.local_addr().unwrap());
        let forwarder = Self { url, congested: Arc::default() };
        let (port, congested) = (server.port, forwarder.congested.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (upstream, congested) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), congested.clone());
                thread::spawn(move || relay(&client, &upstream, &congested));
            }
        });
        forwarder
    }

    pub fn congest(&self, congested: bool) {
        self.congested.store(congested, Relaxed);
    }
}

fn relay(mut client: &TcpStream, mut upstream: &TcpStream, congested: &AtomicBool) {
    thread::scope(|scope| {
        let requests = scope.spawn(move || {
            let _ = io::copy(&mut client, &mut upstream);
            let _ = upstream.shutdown(Shutdown::Both);
        });
        let mut buffer = vec![0; 16 << 10];
        while let Ok(count @ 1..) = upstream.read(&mut buffer) {
            let holds_events = memchr::memmem::find(&buffer[..count], b"pmessage").is_some();
            while holds_events && congested.load(Relaxed) && !requests.is_finished() {
                thread::sleep(Duration::from_millis(10));
            }
            if requests.is_finished() || client.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        let _ = client.shutdown(Shutdown::Both);
    });
}
