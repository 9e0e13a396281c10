//! Tests of the real binary against real servers. They share one executable to keep linking quick.

mod audit;
mod bundles;
mod engine;
mod faults;
mod harness;
mod incidents;
mod install;
mod layering;
mod link;
mod manual;
mod persistence;
mod recorder;
mod reproduce;
mod services;
mod support;
mod textual;
mod triage;
