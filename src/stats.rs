//! Short names for the summary statistics in use.

use itertools::Itertools;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::{Data, OrderStatistics, Statistics};

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    values.mean()
}

/// The sample standard deviation, and 0 for fewer than two values.
pub fn standard_deviation(values: &[f64]) -> f64 {
    if values.len() < 2 { 0.0 } else { values.std_dev() }
}

pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    Data::new(values.into_iter().collect::<Vec<_>>()).quantile(share)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// The least and the greatest value.
pub fn min_max(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    values.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
}

/// The value that Student's t exceeds with probability `tail`.
pub fn student_quantile(tail: f64, degrees: usize) -> f64 {
    -StudentsT::new(0.0, 1.0, degrees.max(1) as f64).expect("the degrees are positive").inverse_cdf(tail)
}

/// The item with the least key.
pub fn min_by_score<T>(items: impl IntoIterator<Item = T>, mut key: impl FnMut(&T) -> f64) -> Option<T> {
    items.into_iter().map(|item| (key(&item), item)).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, item)| item)
}

/// The indexes of the points that no other point beats in every coordinate, where less is better.
pub fn pareto(points: &[Vec<f64>]) -> Vec<usize> {
    let mut front: Vec<usize> = Vec::new();
    // In this order a point can be beaten only by an earlier one.
    for index in
        (0..points.len()).sorted_by(|&a, &b| points[a].partial_cmp(&points[b]).unwrap_or(std::cmp::Ordering::Equal))
    {
        if !front.iter().any(|&other| points[other].iter().zip(&points[index]).all(|(other, own)| other <= own)) {
            front.push(index);
        }
    }
    front
}
