//! What a study sets out to prove.

use crate::certificate::fewest_draws;
use crate::error::{Result, refuse};

/// The error bound to prove, and the chance that the proof may fail.
#[derive(Clone, Copy, Debug)]
pub struct Goal {
    pub gamma: f64,
    pub delta: f64,
}

impl Default for Goal {
    fn default() -> Self {
        Goal { gamma: 0.15, delta: 0.05 }
    }
}

impl Goal {
    /// Refuses values outside (0, 1).
    pub fn checked(self) -> Result<Goal> {
        for (name, value, example) in [("gamma", self.gamma, 0.15), ("delta", self.delta, 0.05)] {
            if !(value > 0.0 && value < 1.0) {
                refuse!("--{name} must lie between 0 and 1, such as {example}, and {value} does not");
            }
        }
        Ok(self)
    }

    /// The fewest configurations that any method needs in a space of this size, and about how many a study takes.
    pub fn expected(self, size: f64, options: usize) -> (usize, usize) {
        let fewest = fewest_draws(size, self.gamma, self.delta);
        // A quarter more than the floor, after a warm-up that grows with the options, is typical of the public systems.
        let warm_up = 8.0 + options as f64;
        (fewest as usize, (1.25 * fewest + warm_up).min(size) as usize)
    }
}
