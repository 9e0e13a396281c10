//! A relay that holds a run at a chosen request, so that a fault strikes at the same point every time.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

/// Words that only one step of a visit sends.
pub const PROBE: &str = "PTTL";
pub const SEARCH: &str = "backup1";

pub struct Tripwire {
    pub port: u16,
    tripped: mpsc::Receiver<mpsc::Sender<()>>,
}

impl Tripwire {
    /// Holds back the first request to `backend` that contains `word`.
    pub fn before(word: &'static str, backend: u16) -> Self {
        Self::before_repeat(word, 0, backend)
    }

    /// The same, after letting `earlier` such requests pass on a connection.
    pub fn before_repeat(word: &'static str, earlier: usize, backend: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, (trip, tripped)) = (listener.local_addr().unwrap().port(), mpsc::channel());
        let trip = Arc::new(Mutex::new(Some(trip)));
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let Ok(mut server) = TcpStream::connect(("127.0.0.1", backend)) else { continue };
                let (mut back, mut replies) = (client.try_clone().unwrap(), server.try_clone().unwrap());
                thread::spawn(move || (io::copy(&mut replies, &mut back), back.shutdown(Shutdown::Both)));
                let trip = trip.clone();
                thread::spawn(move || {
                    let (mut buffer, mut sent) = (vec![0; 1 << 16], Vec::new());
                    while let Ok(count @ 1..) = client.read(&mut buffer) {
                        sent.extend(&buffer[..count]);
                        let is_met = memchr::memmem::find_iter(&sent, word).count() > earlier;
                        let trip = trip.lock().unwrap().take_if(|_| is_met);
                        if let Some(trip) = trip {
                            let (release, released) = mpsc::channel();
                            let _ = trip.send(release);
                            let _ = released.recv();
                        }
                        let _ = server.write_all(&buffer[..count]);
                    }
                    server.shutdown(Shutdown::Both)
                });
            }
        });
        Self { port, tripped }
    }

    /// Waits for the request, runs `fault`, and lets the request go on.
    pub fn strike<T>(&self, fault: impl FnOnce() -> T) -> T {
        let _release = self.tripped.recv_timeout(Duration::from_secs(60)).expect("the request never came");
        fault()
    }
}
