//! A model's largest Fourier coefficients, by the search of Kushilevitz and Mansour.
//!
//! The model is a sum over measurements of products over options, so the squared weight of all coefficients that
//! share a prefix has a closed form, and the search needs neither enumeration nor more measurements.

use super::vector::dot;
use super::{Member, Model};
use crate::space::Config;
use crate::stats::min_by_score;
use itertools::Itertools;
use ndarray::{Array1, Array2};
use std::collections::BinaryHeap;

/// The coefficient of the character that is −1 for each of `options` that is on.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Coefficient {
    pub options: Vec<usize>,
    pub value: f64,
}

/// Prefixes opened for each coefficient asked for, before the search settles for fewer.
const EFFORT: usize = 200;
/// The search needs a table of all pairs of measurements for each option. So it runs on a model of this many of them,
/// over the options that are most relevant.
const MOST_POINTS: usize = 300;
const MOST_TABLE_ENTRIES: usize = 8_000_000;

impl Model {
    /// The `count` largest coefficients, and whether they are those of the logarithm of the metric.
    pub fn spectrum(&self, count: usize) -> (Vec<Coefficient>, bool) {
        let member = min_by_score(
            self.members.iter().rev().filter(|member| [0.0, 1.0].contains(&member.scale.power)),
            |member| -self.share_of(member.scale.power),
        );
        let Some(member) = member else { return (vec![], false) };
        let few = self.support.len().min(MOST_POINTS);
        let smaller = (few < self.support.len())
            .then(|| Member::fit(1.0, member.scale, member.kernel.clone(), &self.support[..few], &self.values[..few]));
        let sets = match smaller.flatten() {
            Some(smaller) => smaller.heaviest_sets(&self.support[..few], 3 * count),
            None => member.heaviest_sets(&self.support[..few], count),
        };
        let alphas = member.alphas(&self.support);
        let terms = sets.into_iter().map(|options| {
            let term = |(point, alpha): (&Config, &f64)| {
                let factor = |option: usize| member.parts(option, point)[usize::from(options.contains(&option))];
                alpha * (0..member.kernel.parameters.width()).map(factor).product::<f64>()
            };
            let sum: f64 = self.support.iter().zip(&alphas).map(term).sum();
            Coefficient { value: member.scale.unit * member.kernel.parameters.amplitude() * sum, options }
        });
        (terms.k_largest_by(count, |a, b| a.value.abs().total_cmp(&b.value.abs())).collect(), member.scale.power == 0.0)
    }
}

impl Member {
    /// An option's factor against one measurement is `absent + present · χ`.
    fn parts(&self, option: usize, point: &Config) -> [f64; 2] {
        let [off, mixed, on] = self.kernel.factors[option];
        let (when_off, when_on) = if point.has(option) { (mixed, on) } else { (off, mixed) };
        [(when_off + when_on) / 2.0, (when_off - when_on) / 2.0]
    }

    /// The sets of options with the `count` largest coefficients.
    fn heaviest_sets(&self, points: &[Config], count: usize) -> Vec<Vec<usize>> {
        let parameters = &self.kernel.parameters;
        let depth = MOST_TABLE_ENTRIES / points.len().pow(2);
        let mut order: Vec<usize> = (0..parameters.width()).collect();
        order.sort_by(|&a, &b| parameters.relevance(b).total_cmp(&parameters.relevance(a)));
        let unsearched = order.split_off(depth.min(order.len()));
        // `tails[level]` pairs the measurements over the options from that level on.
        let mut tails = vec![Array2::<f64>::ones((points.len(), points.len()))];
        for &option in order.iter().rev() {
            let own: Vec<[f64; 2]> = points.iter().map(|point| self.parts(option, point)).collect();
            tails.insert(
                0,
                Array2::from_shape_fn((own.len(), own.len()), |(i, j)| {
                    tails[0][(i, j)] * (own[i][0] * own[j][0] + own[i][1] * own[j][1])
                }),
            );
        }
        let alphas = self.alphas(points);
        let whole =
            |j: usize| unsearched.iter().fold(alphas[j], |head, &option| head * self.parts(option, &points[j])[0]);
        let mut heads = vec![Array1::from_shape_fn(points.len(), whole)];
        let mut open = BinaryHeap::from([(0, 0, Vec::new(), 0)]);
        let mut found = Vec::new();
        for _ in 0..EFFORT * count {
            let Some((_, level, set, head)) = open.pop().filter(|_| found.len() < count) else { break };
            let Some(&option) = order.get(level) else {
                found.extend((!set.is_empty()).then(|| set.into_iter().sorted().collect()));
                continue;
            };
            for (side, set) in [set.clone(), [set, vec![option]].concat()].into_iter().enumerate() {
                let longer =
                    Array1::from_shape_fn(points.len(), |j| heads[head][j] * self.parts(option, &points[j])[side]);
                let weight: f64 =
                    tails[level + 1].outer_iter().zip(&longer).map(|(row, own)| own * dot(row, longer.view())).sum();
                // The bits of non-negative floats are ordered as the floats are.
                open.push((weight.abs().to_bits(), level + 1, set, heads.len()));
                heads.push(longer);
            }
        }
        found
    }
}
