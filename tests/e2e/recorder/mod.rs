//! Tests of the recorder sources and commands.
