//! A model's largest Fourier coefficients, by the search of Kushilevitz and Mansour.
//!
//! The model is a sum over measurements of products over options, so the squared weight of all coefficients that
//! share a prefix has a closed form, and the search needs neither enumeration nor more measurements.

use super::Model;
use crate::space::Config;
use crate::stats::least;
use faer::{Col, Mat};
use std::collections::BinaryHeap;

/// The coefficient of the character that is −1 for each of `options` that is on.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Coefficient {
    pub options: Vec<usize>,
    pub value: f64,
}

/// Prefixes opened for each coefficient asked for, before the search settles for fewer.
const EFFORT: usize = 200;
/// Each option searched needs a table of all pairs of measurements, so only the most relevant ones may fit.
const MOST_TABLE_ENTRIES: usize = 16_000_000;

impl Model {
    /// The `count` largest coefficients, and whether they are those of the logarithm of the metric.
    pub fn spectrum(&self, count: usize) -> (Vec<Coefficient>, bool) {
        let member =
            least(self.members.iter().rev().filter(|member| [0.0, 1.0].contains(&member.scale.power)), |member| {
                -self.share_of(member.scale.power)
            });
        let Some(member) = member else { return (vec![], false) };
        let (parameters, points) = (&member.kernel.parameters, &self.support.configs);
        let depth = (MOST_TABLE_ENTRIES / points.len().pow(2)).max(1);
        let mut order: Vec<usize> = (0..parameters.width()).collect();
        order.sort_by(|&a, &b| parameters.relevance(b).total_cmp(&parameters.relevance(a)));
        // An option's factor against one measurement is `absent + present · χ`.
        let parts = |option: usize, point: &Config| {
            let [off, mixed, on] = parameters.factors(option);
            let (when_off, when_on) = if point.has(option) { (mixed, on) } else { (off, mixed) };
            [(when_off + when_on) / 2.0, (when_off - when_on) / 2.0]
        };
        let unsearched = order.split_off(depth.min(order.len()));
        // `tails[level]` pairs the measurements over the options from that level on.
        let mut tails = vec![Mat::full(points.len(), points.len(), 1.0)];
        for &option in order.iter().rev() {
            let own: Vec<[f64; 2]> = points.iter().map(|point| parts(option, point)).collect();
            tails.insert(
                0,
                Mat::from_fn(own.len(), own.len(), |i, j| {
                    tails[0][(i, j)] * (own[i][0] * own[j][0] + own[i][1] * own[j][1])
                }),
            );
        }
        let scale = member.scale.unit * parameters.amplitude();
        let whole = |j: usize| {
            unsearched.iter().fold(scale * member.weights[j] / member.kernel.gain(&points[j]), |head, &option| {
                head * parts(option, &points[j])[0]
            })
        };
        let mut heads = vec![Col::from_fn(points.len(), whole)];
        let mut open = BinaryHeap::from([(0, 0, Vec::new(), 0)]);
        let mut found = Vec::new();
        for _ in 0..EFFORT * count {
            let Some((_, level, set, head)) = open.pop().filter(|_| found.len() < count) else { break };
            let Some(&option) = order.get(level) else {
                found.extend(
                    (!set.is_empty())
                        .then(|| Coefficient { value: heads[head].sum(), options: itertools::sorted(set).collect() }),
                );
                continue;
            };
            for (side, set) in [set.clone(), [set, vec![option]].concat()].into_iter().enumerate() {
                let longer = Col::from_fn(points.len(), |j| heads[head][j] * parts(option, &points[j])[side]);
                let weight: f64 = longer.transpose() * (&tails[level + 1] * &longer);
                // The bits of non-negative floats are ordered as the floats are.
                open.push((weight.abs().to_bits(), level + 1, set, heads.len()));
                heads.push(longer);
            }
        }
        (found, member.scale.power == 0.0)
    }
}
