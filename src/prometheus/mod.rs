//! Counter history from Prometheus and servers with its API.
