//! The scale on which values are modelled. Real costs mostly multiply, but some add.

use crate::stats::{mean, standard_deviation};
use serde::{Deserialize, Serialize};

// Equal values have no deviation; any tiny unit then gives the constant. These stay clear of rounding and underflow.
const MIN_RELATIVE_UNIT: f64 = 1e-12;
const MIN_UNIT: f64 = 1e-150;

/// A power of the values (0 stands for the logarithm), then standardised.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scale {
    pub power: f64,
    pub centre: f64,
    pub unit: f64,
}

impl Scale {
    pub fn fit(power: f64, values: &[f64]) -> Scale {
        let unstandardised = Scale { power, centre: 0.0, unit: 1.0 };
        let raised: Vec<f64> = values.iter().map(|&value| unstandardised.forward(value)).collect();
        let centre = mean(raised.iter().copied());
        let min_unit = (centre.abs() * MIN_RELATIVE_UNIT).max(MIN_UNIT);
        Scale { power, centre, unit: standard_deviation(&raised).max(min_unit) }
    }

    pub fn forward(&self, value: f64) -> f64 {
        let raised = if self.power == 0.0 { value.ln() } else { value.powf(self.power) / self.power };
        (raised - self.centre) / self.unit
    }

    pub fn backward(&self, standardised: f64) -> f64 {
        let raised = standardised * self.unit + self.centre;
        match self.power {
            0.0 => raised.exp(),
            1.0 => raised,
            // Every power in use is one over a whole number.
            power => (raised * power).max(0.0).powi((1.0 / power) as i32),
        }
    }

    /// The derivative of `forward`.
    pub fn derivative(&self, value: f64) -> f64 {
        value.powf(self.power - 1.0) / self.unit
    }
}
