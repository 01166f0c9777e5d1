//! The jobs, each a loop over an [`Oracle`](crate::Oracle).

pub mod best;
mod broken;
mod cause;
mod findings;
mod fit;
mod fitted;
pub mod gate;
mod learn;
pub mod ledger;
mod meter;
mod paper;
mod rounds;
mod session;
pub mod shard;
pub mod track;

pub use findings::{Failed, Findings, Unmeasurable};
pub use fit::fit;
pub use fitted::{Effect, Fitted, Predictor, Spectrum, Verdict};
pub use learn::Goal;
pub use paper::Paper;
pub use session::{Limit, MAX_OPTIONS, Session, Status};
