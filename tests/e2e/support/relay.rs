//! A loopback relay that stands for a tunnel, a load balancer or a distant network.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

pub struct Relay {
    pub port: u16,
    backends: Arc<Mutex<Vec<u16>>>,
}

impl Relay {
    /// Connections go to the ports in turn, and each round trip takes `round_trip` longer.
    pub fn to(ports: &[u16], round_trip: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay =
            Self { port: listener.local_addr().unwrap().port(), backends: Arc::new(Mutex::new(ports.to_vec())) };
        let backends = relay.backends.clone();
        thread::spawn(move || {
            for (turn, client) in listener.incoming().flatten().enumerate() {
                let ports = backends.lock().unwrap().clone();
                if let Ok(server) = TcpStream::connect(("127.0.0.1", ports[turn % ports.len()])) {
                    forward(&client, &server, round_trip / 2);
                    forward(&server, &client, round_trip / 2);
                }
            }
        });
        relay
    }

    pub fn lead_to(&self, ports: &[u16]) {
        *self.backends.lock().unwrap() = ports.to_vec();
    }
}

fn forward(from: &TcpStream, to: &TcpStream, delay: Duration) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    let (sender, in_flight) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now() + delay, buffer[..count].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, bytes) in in_flight {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let _ = to.write_all(&bytes);
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
