//! A function as the subject.

use super::Oracle;
use crate::attempt::{Attempt, Reading};
use crate::error::Result;
use crate::space::Config;

/// An oracle that knows one metric's values.
pub struct Lookup<F> {
    metric: String,
    value_of: F,
}

impl<F: FnMut(&Config) -> f64> Lookup<F> {
    /// `value_of` gives the value of the metric with this name.
    pub fn new(metric: impl Into<String>, value_of: F) -> Self {
        Lookup { metric: metric.into(), value_of }
    }
}

impl<F: FnMut(&Config) -> f64> Oracle for Lookup<F> {
    fn run(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
        Ok(Ok(vec![Reading::new(&self.metric, "", (self.value_of)(config))]))
    }

    fn is_recorded(&self) -> bool {
        true
    }
}
