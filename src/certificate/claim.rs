//! What a certificate claims, in which unit, and the fewest draws that can show it.

use serde::{Deserialize, Serialize};

/// The largest loss: an error of the whole spread.
pub const MAX_LOSS: f64 = 4.0;

/// What is claimed about one metric's model.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Certificate {
    pub certified: bool,
    /// The error is at most this, at confidence 1 − δ.
    pub bound: f64,
    pub gamma: f64,
    pub delta: f64,
}

/// The squared error in units of half the spread.
pub fn loss(error: f64, spread: f64) -> f64 {
    if error == 0.0 { 0.0 } else { (2.0 * error / spread).powi(2) }
}

/// The draws that any method needs before it can rule out a hidden share γ/4 of `size` configurations.
pub fn fewest_draws(size: f64, gamma: f64, delta: f64) -> f64 {
    /// Past this the count is cut short, which leaves it a lower bound.
    const MAX_DRAWS: u32 = 1_000_000;
    /// A larger size changes nothing, and its arithmetic would not be exact.
    const MAX_SIZE: f64 = 1e15;
    let size = size.min(MAX_SIZE);
    let hidden = (gamma / MAX_LOSS * size).floor() + 1.0;
    let mut all_missed = 1.0;
    let fewest = (0..MAX_DRAWS).find(|&drawn| {
        all_missed *= 1.0 - hidden / (size - f64::from(drawn));
        all_missed <= delta
    });
    f64::from(fewest.map_or(MAX_DRAWS, |drawn| drawn + 1))
}
