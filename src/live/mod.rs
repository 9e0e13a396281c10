//! Connections, topology discovery and the collectors.
//!
//! [`topology::explore`] reaches every node that [`trust`] allows, and [`collect::Visit`] turns them into evidence.

pub mod collect;
mod footprint;
mod gaps;
mod lane;
pub mod link;
mod lookalike;
mod members;
mod probe;
mod refusal;
pub mod request;
mod scan;
mod search;
pub mod session;
pub mod slowlog;
pub mod socket;
pub mod target;
pub mod tls;
pub mod topology;
pub mod trust;
mod wire;

pub use members::Place;
pub use probe::probe;
pub use scan::ScanBudget;

/// Runs `work` on every item at once, and keeps their order. Where threads run out, the rest take turns.
pub fn in_parallel<I: Send, T: Send>(items: impl IntoIterator<Item = I>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    use std::sync::Mutex;
    use std::thread;

    let waiting: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
    let run = |item: &Mutex<Option<I>>| item.lock().ok().and_then(|mut item| item.take()).map(&work);
    thread::scope(|scope| {
        let others = waiting.iter().skip(1).map(|item| thread::Builder::new().spawn_scoped(scope, || run(item)).ok());
        let threads: Vec<_> = std::iter::once(None).chain(others).collect();
        let finish = |(item, thread): (_, Option<thread::ScopedJoinHandle<'_, _>>)| match thread {
            Some(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            None => run(item),
        };
        waiting.iter().zip(threads).filter_map(finish).collect()
    })
}
