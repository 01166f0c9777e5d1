//! The binary, run as users run it.

mod builds;
mod faults;
mod harnesses;
mod manifests;
mod processes;
mod support;
mod tables;
