//! The regression gate: compares two revisions over uniform draws of configurations. `docs/gate.md` has the proofs.

mod batch;
mod condition;
mod confirm;
mod draws;
mod judge;
mod result;
mod state;

pub use result::{GateResult, GateVerdict, Regression, RegressionKind};
pub use state::{Gate, GateQuestion};
