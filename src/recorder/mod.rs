//! The flight recorder: writes a recording, and reads one back as evidence.
