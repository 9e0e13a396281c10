//! Evidence in text: logs, pastes, delete logs and exported metrics.
