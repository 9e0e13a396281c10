//! Tests of the engine sources and commands.
