//! Tests of the textual sources and commands.
