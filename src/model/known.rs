//! Measured values come before predicted ones.

use crate::space::Config;

/// Each configuration's `known` value, and for the rest what `predict` gives.
pub fn known_or(
    configs: &[Config],
    known: impl Fn(&Config) -> Option<f64>,
    predict: impl FnOnce(&[Config]) -> Vec<f64>,
) -> Vec<f64> {
    let known: Vec<Option<f64>> = configs.iter().map(known).collect();
    let rest = configs.iter().zip(&known).filter(|(_, value)| value.is_none()).map(|(config, _)| config.clone());
    let mut predicted = predict(&rest.collect::<Vec<_>>()).into_iter();
    known.into_iter().filter_map(|value| value.or_else(|| predicted.next())).collect()
}
