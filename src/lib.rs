//! Learns what each option of a configurable program costs from about a hundred measurements, with a proven bound on
//! the error.
//!
//! A [`Definition`] names the options and their rules, and builds a [`Space`]. An [`Oracle`] measures one [`Config`].
//! A [`Session`] joins the two and runs a job, which gives [`Findings`]:
//!
//! ```
#![doc = include_str!("../examples/own_oracle.rs")]
//! ```
//!
//! The items listed here are the supported interface. The hidden modules serve the binary, the tests and the
//! benchmarks, and may change in any release.

mod error;
mod metric;
mod numbers;
mod text;
mod units;

#[doc(hidden)]
pub mod certificate;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod inputs;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod oracle;
#[doc(hidden)]
pub mod random;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod space;
#[doc(hidden)]
pub mod stats;
#[doc(hidden)]
pub mod store;
#[doc(hidden)]
pub mod study;

#[doc(inline)]
pub use {
    certificate::Certificate,
    error::{Error, Result},
    metric::{Direction, HigherIsBetter, Kind, Metric},
    oracle::{Attempt, Failure, Lookup, Oracle, Prepared, Reading, Stage},
    space::{Config, Definition, Space},
    study::{Effect, Findings, Fitted, Goal, Session, Verdict},
};
