//! Takes the SHA-256 of a stream. That is slower than parsing it, so a long one is digested on another core.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

use sha2::{Digest as _, Sha256};

const PIECE_BYTES: usize = 512 << 10;
const PIECES_IN_FLIGHT: usize = 8;

#[derive(Default)]
pub struct Digest {
    piece: Vec<u8>,
    worker: Option<Worker>,
}

struct Worker {
    full: SyncSender<Vec<u8>>,
    emptied: Receiver<Vec<u8>>,
    thread: JoinHandle<Sha256>,
}

impl Digest {
    pub fn update(&mut self, bytes: &[u8]) {
        self.piece.extend_from_slice(bytes);
        if self.piece.len() >= PIECE_BYTES {
            let worker = self.worker.get_or_insert_with(Worker::start);
            let spare = worker.emptied.try_recv().unwrap_or_default();
            let _ = worker.full.send(std::mem::replace(&mut self.piece, spare));
        }
    }

    pub fn finish(self) -> Option<String> {
        let so_far = match self.worker {
            None => Sha256::new(),
            Some(Worker { full, thread, .. }) => {
                drop(full);
                thread.join().ok()?
            }
        };
        Some(hex::encode(so_far.chain_update(self.piece).finalize()))
    }
}

impl Worker {
    fn start() -> Self {
        let (full, pieces) = mpsc::sync_channel::<Vec<u8>>(PIECES_IN_FLIGHT);
        let (give_back, emptied) = mpsc::channel();
        let thread = thread::spawn(move || {
            let mut sha = Sha256::new();
            for mut piece in pieces {
                sha.update(&piece);
                piece.clear();
                let _ = give_back.send(piece);
            }
            sha
        });
        Self { full, emptied, thread }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_is_the_same_on_either_core() {
        let mut bytes = vec![0; 3 * PIECE_BYTES + 17];
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        for length in [0, 100, PIECE_BYTES, bytes.len()] {
            let mut digest = Digest::default();
            bytes[..length].chunks(70_001).for_each(|chunk| digest.update(chunk));
            assert_eq!(digest.finish().unwrap(), hex::encode(Sha256::digest(&bytes[..length])));
        }
    }
}
