//! A model's largest Fourier coefficients, by the search of Kushilevitz and Mansour.
//!
//! The model is a sum over measurements of products over options, so the squared weight of all coefficients that
//! share a prefix has a closed form, and the search needs neither enumeration nor more measurements.

use super::component::Component;
use super::mixture::Model;
use super::vector::dot;
use crate::space::Config;
use itertools::Itertools;
use ndarray::{Array1, Array2};
use std::collections::BinaryHeap;

/// Prefixes opened for each coefficient asked for. With a flat spectrum, the search then settles for fewer.
const PREFIXES_PER_COEFFICIENT: usize = 200;
/// The search needs a table of all pairs of measurements for each option. To bound its memory, it runs on a model of
/// this many of them, over the options that are most relevant.
const MAX_POINTS: usize = 300;
const MAX_TABLE_ENTRIES: usize = 8_000_000;
/// That smaller model may rank the coefficients otherwise, so it is asked for this many times more.
const OVERSAMPLING: usize = 3;

/// The coefficient of the character that is −1 for each of `options` that is on.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Coefficient {
    pub options: Vec<usize>,
    pub value: f64,
}

/// A choice, for each of the first `level` options of the search, of whether it is in a set.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Prefix {
    /// The squared weight of the sets that start so. The bits of non-negative floats are ordered as the floats are.
    weight_bits: u64,
    level: usize,
    options: Vec<usize>,
    /// Where the measurements' products over the prefix are kept.
    products: usize,
}

impl Model {
    /// The `count` largest coefficients, and whether they are those of the logarithm of the metric.
    pub fn spectrum(&self, count: usize) -> (Vec<Coefficient>, bool) {
        let Some(component) = self.most_probable_component(|power| power == 0.0 || power == 1.0) else {
            return (vec![], false);
        };
        let points = &self.support[..self.support.len().min(MAX_POINTS)];
        let refit =
            || Component::fit(1.0, component.scale, component.kernel.clone(), points, &self.values[..points.len()]);
        let sets = match (points.len() < self.support.len()).then(refit).flatten() {
            Some(smaller) => heaviest_sets(&smaller, points, OVERSAMPLING * count),
            None => heaviest_sets(component, points, count),
        };
        let alphas = component.alphas(&self.support);
        let coefficients = sets.into_iter().map(|options| coefficient(component, &self.support, &alphas, options));
        let largest = coefficients.k_largest_by(count, |a, b| a.value.abs().total_cmp(&b.value.abs()));
        (largest.collect(), component.scale.power == 0.0)
    }
}

/// An option's factor against one measurement is `a + b χ`, where χ is the option's character. This gives `[a, b]`.
fn factor_coefficients(component: &Component, option: usize, point: &Config) -> [f64; 2] {
    let [off, mixed, on] = component.kernel.factors[option];
    let (when_off, when_on) = if point.has(option) { (mixed, on) } else { (off, mixed) };
    [(when_off + when_on) / 2.0, (when_off - when_on) / 2.0]
}

fn coefficient(component: &Component, support: &[Config], alphas: &[f64], options: Vec<usize>) -> Coefficient {
    let hyperparameters = &component.kernel.hyperparameters;
    let term = |(point, alpha): (&Config, &f64)| {
        let factor =
            |option: usize| factor_coefficients(component, option, point)[usize::from(options.contains(&option))];
        alpha * (0..hyperparameters.width()).map(factor).product::<f64>()
    };
    let sum: f64 = support.iter().zip(alphas).map(term).sum();
    Coefficient { value: component.scale.unit * hyperparameters.amplitude() * sum, options }
}

/// For each level, the inner products of the measurements' terms over the options of `order` from that level on.
fn suffix_gram_matrices(component: &Component, points: &[Config], order: &[usize]) -> Vec<Array2<f64>> {
    let shape = (points.len(), points.len());
    let mut grams = vec![Array2::<f64>::ones(shape)];
    for &option in order.iter().rev() {
        let own = points.iter().map(|point| factor_coefficients(component, option, point)).collect_vec();
        let gram = Array2::from_shape_fn(shape, |(i, j)| own[i][0] * own[j][0] + own[i][1] * own[j][1]);
        grams.insert(0, gram * &grams[0]);
    }
    grams
}

/// The sets of options with the `count` largest coefficients, by opening the heaviest prefix first.
fn heaviest_sets(component: &Component, points: &[Config], count: usize) -> Vec<Vec<usize>> {
    let hyperparameters = &component.kernel.hyperparameters;
    let mut order: Vec<usize> = (0..hyperparameters.width()).collect();
    order.sort_by(|&a, &b| hyperparameters.relevance(b).total_cmp(&hyperparameters.relevance(a)));
    let unsearched = order.split_off(order.len().min(MAX_TABLE_ENTRIES / points.len().pow(2)));
    let grams = suffix_gram_matrices(component, points, &order);
    let extended = |products: &Array1<f64>, option: usize, is_in_set: bool| -> Array1<f64> {
        let factors = points.iter().map(|point| factor_coefficients(component, option, point)[usize::from(is_in_set)]);
        products.iter().zip(factors).map(|(product, factor)| product * factor).collect()
    };

    let alphas = component.alphas(points).into();
    let mut products = vec![unsearched.iter().fold(alphas, |products, &option| extended(&products, option, false))];
    let mut open = BinaryHeap::from([Prefix { weight_bits: 0, level: 0, options: vec![], products: 0 }]);
    let mut found = Vec::new();
    for _ in 0..PREFIXES_PER_COEFFICIENT * count {
        let Some(prefix) = open.pop().filter(|_| found.len() < count) else { break };
        let Some(&option) = order.get(prefix.level) else {
            if !prefix.options.is_empty() {
                found.push(prefix.options.into_iter().sorted().collect());
            }
            continue;
        };
        let level = prefix.level + 1;
        for is_in_set in [false, true] {
            let options = prefix.options.iter().copied().chain(is_in_set.then_some(option)).collect();
            let longer = extended(&products[prefix.products], option, is_in_set);
            let weight_bits = quadratic_form(&grams[level], &longer).abs().to_bits();
            open.push(Prefix { weight_bits, level, options, products: products.len() });
            products.push(longer);
        }
    }
    found
}

fn quadratic_form(matrix: &Array2<f64>, vector: &Array1<f64>) -> f64 {
    matrix.outer_iter().zip(vector).map(|(row, entry)| entry * dot(row, vector.view())).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::{assert_close, configs, fit, numbers};

    #[test]
    fn largest_coefficients_match_a_brute_force_transform() {
        let all = (0..64).map(|bits| Config::from_fn(6, |option| bits >> option & 1 == 1)).collect_vec();
        for count in [30, MAX_POINTS + 10] {
            let (support, values) = (configs(count, 6, 0), numbers(count, 1));
            let model = Model::new(vec![fit(&support, &values)], support, values, (f64::MIN, f64::MAX));
            let predicted = model.predict(&all);
            let exact = |set: &Config| {
                let character = |config: &Config| {
                    set.ones().map(|option| if config.has(option) { -1.0 } else { 1.0 }).product::<f64>()
                };
                all.iter().zip(&predicted).map(|(config, value)| value * character(config)).sum::<f64>() / 64.0
            };
            let expected = all[1..].iter().sorted_by(|a, b| exact(b).abs().total_cmp(&exact(a).abs())).take(8);
            for (found, set) in model.spectrum(8).0.into_iter().zip_eq(expected) {
                assert_eq!(found.options, set.ones().collect_vec());
                assert_close(found.value, exact(set), 1e-9);
            }
        }
    }
}
