//! Connections, topology discovery and the collectors.

pub mod link;
pub mod request;
pub mod socket;
pub mod tls;
