//! The jobs, each a loop over an [`Oracle`](crate::Oracle).

pub mod best;
mod broken;
mod cause;
mod explain;
mod findings;
mod fit;
mod fitted;
pub mod gate;
mod learn;
pub mod ledger;
mod meter;
mod paper;
pub mod recheck;
mod retry;
mod rounds;
mod session;
pub mod shard;
pub mod track;

pub use explain::{Effect, Spectrum, Verdict};
pub use findings::{Failed, Findings};
pub use fit::fit;
pub use fitted::{Fitted, Predictor};
pub use learn::Goal;
pub use paper::Paper;
pub use session::{Limit, MAX_OPTIONS, Session, Status};
