//! Effects: average differences between valid configurations, which are Boolean derivatives of the model.

use super::Model;
use super::member::Posterior;
use crate::space::{Config, Literal};
use crate::stats::{deviation, mean, student_limit};
use itertools::Itertools;
use rayon::prelude::*;

/// Contexts averaged for an effect of each order, and those used for its uncertainty.
const CONTEXTS: [usize; 3] = [1024, 256, 128];
const CONTEXTS_FOR_VARIANCE: usize = 192;
/// How many of the most involved options are tried in pairs, and in triples.
const TRIED_TOGETHER: [usize; 2] = [12, 6];

/// The smallest valid step that turns an option on. Rules may make other options move with it.
#[derive(Clone, Debug, PartialEq)]
pub struct Toggle {
    pub option: usize,
    /// What is true after the step; the opposite is true before it.
    pub after: Vec<Literal>,
}

/// A derivative of the logarithm of the metric, or of the metric itself where that can be zero or negative.
#[derive(Clone, Debug)]
pub struct Derivative {
    pub toggles: Vec<Toggle>,
    pub mean: f64,
    /// Half the width of a 95% interval that holds for all derivatives of this order together.
    pub margin: f64,
    /// The root mean square over contexts. It is large beside the mean where the effect depends on other options.
    pub swing: f64,
}

/// Where derivatives are taken, and of what.
pub struct Terrain<'a> {
    pub width: usize,
    /// Uniform draws of valid configurations, or all of them.
    pub survey: &'a [Config],
    pub complete: bool,
    pub defaults: &'a Config,
    pub is_valid: &'a (dyn Fn(&Config) -> bool + Sync),
    pub predict: &'a (dyn Fn(&[Config]) -> Vec<f64> + Sync),
    /// Whether a configuration's value is known without error.
    pub is_exact: &'a (dyn Fn(&Config) -> bool + Sync),
    pub relative: bool,
    /// The standard error of a measurement, in the metric's unit.
    pub noise: f64,
}

impl Terrain<'_> {
    /// The configurations reached by every subset of the toggles, in binary order, if `config` is one and all are valid.
    fn cube(&self, config: &Config, toggles: &[Toggle]) -> Option<Vec<Config>> {
        let side = |toggle: &Toggle, taken: bool| {
            toggle.after.iter().map(move |&(option, on)| (option, on == taken)).collect_vec()
        };
        // A complete survey meets each cube once at its lowest corner; a sample meets each equally often at any.
        let on_corner = |toggle: &Toggle| {
            [false, true]
                .into_iter()
                .take(if self.complete { 1 } else { 2 })
                .any(|taken| toggle.after.iter().all(|&(option, on)| config.has(option) == (on == taken)))
        };
        if !toggles.iter().all(on_corner) {
            return None;
        }
        let corner = |bits: usize| {
            toggles
                .iter()
                .enumerate()
                .fold(config.clone(), |corner, (index, toggle)| corner.with(&side(toggle, bits >> index & 1 == 1)))
        };
        (0..1 << toggles.len()).map(|bits| Some(corner(bits)).filter(self.is_valid)).collect()
    }

    fn cubes<'s>(&'s self, toggles: &'s [Toggle]) -> impl Iterator<Item = Vec<Config>> + 's {
        self.survey.iter().filter_map(|config| self.cube(config, toggles))
    }

    /// The option alone if that is valid somewhere, else with one partner, else along the shortest step in the survey.
    fn toggle(&self, option: usize) -> Option<Toggle> {
        let with = |others: &[Literal]| Toggle { option, after: [&[(option, true)], others].concat() };
        let works = |toggle: &Toggle| self.cubes(std::slice::from_ref(toggle)).next().is_some();
        if works(&with(&[])) {
            return Some(with(&[]));
        }
        // Partners that the defaults have come first, so that the values of a choice are compared with the default one.
        let partners = (0..self.width).filter(|&other| other != option).cartesian_product([false, true]);
        let partners = partners.sorted_by_key(|&(other, on)| (self.defaults.has(other) == on, on));
        partners.map(|partner| with(&[partner])).find(works).or_else(|| {
            let side = |on: bool| self.survey.iter().filter(move |config| config.has(option) == on);
            let steps = side(true).take(64).cartesian_product(side(false).collect_vec());
            let (after, before) =
                steps.min_by_key(|(after, before)| (after.distance(before), before.distance(self.defaults)))?;
            let others = (0..self.width).filter(|&other| other != option && after.has(other) != before.has(other));
            Some(with(&others.map(|other| (other, after.has(other))).collect_vec()))
        })
    }

    /// One toggle for each option that has one, without those that only repeat or undo another.
    fn toggles(&self) -> Vec<Toggle> {
        let found: Vec<Toggle> = (0..self.width).into_par_iter().filter_map(|option| self.toggle(option)).collect();
        let is_baseline = |toggle: &Toggle| {
            self.defaults.has(toggle.option)
                && found
                    .iter()
                    .any(|other| !self.defaults.has(other.option) && other.after.contains(&(toggle.option, false)))
        };
        let footprint = |toggle: &&Toggle| toggle.after.iter().map(|(option, _)| *option).sorted().collect_vec();
        found.iter().filter(|toggle| !is_baseline(toggle)).unique_by(footprint).cloned().collect()
    }
}

impl Model {
    /// The effect of every option, and the interactions of the options that matter most, up to triples.
    pub fn derivatives(&self, terrain: &Terrain) -> Vec<Derivative> {
        let posterior = self.leader().posterior(&self.support);
        let take = |sets: Vec<Vec<Toggle>>| -> Vec<Derivative> {
            let reach = student_limit(0.025 / sets.len().max(1) as f64, self.values.len() - 1);
            sets.into_par_iter().filter_map(|toggles| self.derivative(terrain, &posterior, toggles, reach)).collect()
        };
        let mut found = take(terrain.toggles().into_iter().map(|toggle| vec![toggle]).collect());
        let dependence = |single: &Derivative| single.swing.powi(2) - single.mean.powi(2);
        let involved = found
            .iter()
            .sorted_by(|a, b| dependence(b).total_cmp(&dependence(a)))
            .map(|single| single.toggles[0].clone())
            .collect_vec();
        for (order, count) in (2..).zip(TRIED_TOGETHER) {
            let sets = involved.iter().take(count).sorted_by_key(|toggle| toggle.option).cloned().combinations(order);
            found.extend(take(
                sets.filter(|set| set.iter().flat_map(|toggle| &toggle.after).map(|(option, _)| option).all_unique())
                    .collect(),
            ));
        }
        found
    }

    fn derivative(
        &self,
        terrain: &Terrain,
        posterior: &Posterior,
        toggles: Vec<Toggle>,
        reach: f64,
    ) -> Option<Derivative> {
        let (order, most) = (toggles.len(), CONTEXTS[toggles.len() - 1]);
        let corners: Vec<Config> = terrain.cubes(&toggles).take(most + 1).flatten().collect();
        let values = (terrain.predict)(&corners);
        let sign = |corner: usize| {
            if (order - (corner % (1 << order)).count_ones() as usize).is_multiple_of(2) { 1.0 } else { -1.0 }
        };
        let difference = |cube: &[f64]| {
            cube.iter()
                .enumerate()
                .map(|(corner, value)| sign(corner) * if terrain.relative { value.ln() } else { *value })
                .sum()
        };
        let differences: Vec<f64> = values.chunks(1 << order).map(difference).collect();
        if differences.is_empty() {
            return None;
        }
        let exhaustive = terrain.complete && differences.len() <= most;
        let sampling = if exhaustive { 0.0 } else { deviation(&differences).powi(2) / differences.len() as f64 };
        let modelling = if corners.iter().all(terrain.is_exact) {
            0.0
        } else {
            let used = corners.len().min(CONTEXTS_FOR_VARIANCE);
            let member = posterior.member;
            let stretch = |value: f64| 1.0 / member.scale.slope(value) / if terrain.relative { value } else { 1.0 };
            let weights =
                (0..used).map(|corner| sign(corner) * stretch(values[corner]) / (used >> order) as f64).collect_vec();
            // The prior shrinks small effects and their uncertainty to nothing, but noise hides them all the same.
            let fitted = posterior.mean_noise * mean(values[..used].iter().map(|&value| stretch(value).powi(2)));
            let noise =
                fitted.max((terrain.noise / if terrain.relative { mean(values.iter().copied()) } else { 1.0 }).powi(2));
            posterior
                .variance_of_sum(&corners[..used], &weights)
                .max(noise * 4_f64.powi(order as i32) / self.values.len() as f64)
        };
        let swing = mean(differences.iter().map(|difference| difference * difference)).sqrt();
        Some(Derivative { toggles, mean: mean(differences), margin: reach * (sampling + modelling).sqrt(), swing })
    }
}
