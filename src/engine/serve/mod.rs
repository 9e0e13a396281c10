//! One node of the engine on a TCP port, in real time. This is the only part of the engine with threads and sockets.

mod hub;
mod wire;

use std::io::{BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use hub::{Hub, Outlet};

use super::answer::Answer;
use super::{Engine, NodeId};
use crate::evidence::Moment;

/// How often the engine is brought up to date while no command arrives.
const HEARTBEAT: Duration = Duration::from_millis(10);

/// Serves the node for ever, and keeps the engine's clock at `clock`.
pub fn serve(engine: Engine, node: NodeId, listener: &TcpListener, clock: impl Fn() -> Moment + Sync) -> ! {
    let hub = Mutex::new(Hub::new(engine, node));
    let current = || {
        let mut hub = hub.lock().unwrap_or_else(PoisonError::into_inner);
        hub.catch_up(clock());
        hub
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            loop {
                drop(current());
                thread::sleep(HEARTBEAT);
            }
        });
        loop {
            // Without descriptors or threads to spare, a client is turned away and the others go on.
            let accepted = listener.accept().and_then(|(socket, _)| {
                thread::Builder::new().spawn_scoped(scope, move || converse(Arc::new(socket), current))
            });
            if accepted.is_err() {
                thread::sleep(HEARTBEAT);
            }
        }
    })
}

fn converse<'a>(socket: Arc<TcpStream>, hub: impl Fn() -> MutexGuard<'a, Hub>) {
    let _ = socket.set_nodelay(true);
    let Some(outlet) = open_outlet(&socket) else { return };
    let client = hub().join(outlet);
    let mut input = BufReader::new(&*socket);
    let farewell = loop {
        match wire::read_command(&mut input) {
            Ok(Some(words)) if words.is_empty() => {}
            Ok(Some(words)) if words[0].is("quit") => break Some(Answer::OK),
            Ok(Some(words)) => hub().handle(client, &words),
            Ok(None) => break None,
            Err(fault) => break Some(Answer::Error(format!("ERR Protocol error: {fault}"))),
        }
    };
    hub().leave(client, farewell);
}

/// Replies leave on a thread of their own, so that a client that does not read holds nobody up.
fn open_outlet(socket: &Arc<TcpStream>) -> Option<Outlet> {
    let (sender, receiver) = mpsc::channel::<Vec<u8>>();
    let outlet = Outlet { socket: socket.clone(), sender, unsent_bytes: Arc::new(AtomicU64::new(0)) };
    let (socket, unsent_bytes) = (socket.clone(), outlet.unsent_bytes.clone());
    let writer = thread::Builder::new().spawn(move || {
        while let Ok(mut bytes) = receiver.recv() {
            receiver.try_iter().take(1000).for_each(|more| bytes.extend(more));
            if (&*socket).write_all(&bytes).is_err() {
                break;
            }
            unsent_bytes.fetch_sub(bytes.len() as u64, Ordering::Relaxed);
        }
        let _ = socket.shutdown(Shutdown::Both);
    });
    writer.ok().map(|_| outlet)
}
