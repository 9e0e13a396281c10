//! The reference engine: through its API, on a port, and beside real servers.

mod collected;
mod conformance;
mod lifetime;
mod model;
mod restarts;
mod served;
