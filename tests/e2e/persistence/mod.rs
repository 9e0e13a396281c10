//! Tests of the persistence sources and commands.
