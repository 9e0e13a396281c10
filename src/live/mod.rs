//! Connections, topology discovery and the collectors.
//!
//! [`topology::explore`] reaches every node that [`trust`] allows, and [`collect::Visit`] turns them into evidence.

pub mod collect;
pub mod link;
mod lookalike;
mod members;
mod probe;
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

pub use members::Place;
pub use probe::probe;
pub use scan::{Scan, ScanBudget};

/// Runs `work` on every item at once, and keeps their order.
pub fn in_parallel<I: Send, T: Send>(items: impl IntoIterator<Item = I>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    let mut items = items.into_iter();
    let first = items.next();
    std::thread::scope(|scope| {
        let others: Vec<_> = items.map(|item| scope.spawn(|| work(item))).collect();
        let finish = |thread: std::thread::ScopedJoinHandle<'_, T>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        first.map(&work).into_iter().chain(others.into_iter().map(finish)).collect()
    })
}
