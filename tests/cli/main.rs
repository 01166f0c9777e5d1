//! The binary, run as users run it.

mod arguments;
mod best;
mod builds;
mod faults;
mod gate;
mod harnesses;
mod limits;
mod manifests;
mod pages;
mod processes;
mod shards;
mod support;
mod tables;
