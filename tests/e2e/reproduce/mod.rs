//! Tests of verification, and of the commands that play scenarios.

mod command;
mod demo;
mod hypotheses;
mod throwaway;
