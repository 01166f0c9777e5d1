//! The binary, run as users run it.

mod arguments;
mod best;
mod builds;
mod faults;
mod gate;
mod gate_sides;
mod harnesses;
mod interruptions;
mod library;
mod limits;
mod manifests;
mod metrics;
mod pages;
mod processes;
mod provenance;
mod retries;
mod reuse;
mod shards;
mod sizes;
mod snapshots;
mod support;
mod tables;
