//! Effects: average differences between valid configurations, which are Boolean derivatives of the model.

use super::Model;
use super::member::Posterior;
use super::steps::{Steps, Toggle};
use crate::space::Config;
use crate::stats::{mean, median, standard_deviation, student_quantile};
use itertools::Itertools;
use rayon::prelude::*;

/// The most contexts that are averaged for an effect of each order.
const CONTEXTS: [usize; 3] = [1024, 256, 128];
/// The configurations on which an effect's uncertainty is judged. It gets more only while the error of sampling them
/// is more than `SAMPLING_SHARE` of that variance.
const FIRST_CORNERS: usize = 192;
const SAMPLING_SHARE: f64 = 0.05;
/// Each member costs as much as the first, and a few show how far they disagree.
const MEMBERS_CONSULTED: usize = 8;
/// How many of the most involved options are tried in pairs, and in triples.
const TRIED_TOGETHER: [usize; 2] = [12, 6];

/// A derivative of the logarithm of the metric, or of the metric itself where that can be zero or negative.
#[derive(Clone, Debug)]
pub struct Derivative {
    pub toggles: Vec<Toggle>,
    pub mean: f64,
    /// Half the width of a 95% interval that holds for all derivatives of this order together.
    pub margin: f64,
    /// The root mean square over contexts. It is large beside the mean where the effect depends on other options.
    pub rms: f64,
}

/// Where derivatives are taken, and of what.
pub struct EffectInputs<'a> {
    pub steps: Steps<'a>,
    /// A configuration's value, if it is known without error.
    pub exact: &'a (dyn Fn(&Config) -> Option<f64> + Sync),
    pub relative: bool,
    /// The standard error of a measurement, in the metric's unit.
    pub noise: f64,
}

impl EffectInputs<'_> {
    /// A value on the scale on which differences are taken.
    fn height(&self, value: f64) -> f64 {
        if self.relative { value.ln() } else { value }
    }

    /// The difference over each cube, from the values at their corners.
    fn differences(&self, values: &[f64], order: usize) -> Vec<f64> {
        let term = |(corner, &value)| sign(corner, order) * self.height(value);
        values.chunks(1 << order).map(|cube| cube.iter().enumerate().map(term).sum()).collect()
    }
}

/// A model, made ready to take derivatives of.
struct Surveyor<'a> {
    terrain: &'a EffectInputs<'a>,
    model: &'a Model,
    posterior: Posterior<'a>,
    /// The mean squared error of predicting a measurement from the others.
    unexplained: f64,
    /// The standard error of a measurement, on the scale of the differences.
    noise: f64,
}

impl Model {
    /// The effect of every option, and the interactions of the options that matter most, up to triples.
    pub fn derivatives(&self, terrain: &EffectInputs) -> Vec<Derivative> {
        let posterior = self.leader().posterior(&self.support);
        let error = |(predicted, value)| (terrain.height(predicted) - terrain.height(value)).powi(2);
        let unexplained = mean(self.left_out_by(&posterior).into_iter().map(error));
        let noise = terrain.noise / if terrain.relative { median(self.values.iter().copied()) } else { 1.0 };
        let surveyor = Surveyor { terrain, model: &self.thinned(MEMBERS_CONSULTED), posterior, unexplained, noise };
        let take = |sets: Vec<Vec<Toggle>>| -> Vec<Derivative> {
            let reach = student_quantile(0.025 / sets.len().max(1) as f64, self.values.len() - 1);
            sets.into_par_iter().filter_map(|toggles| surveyor.derivative(toggles, reach)).collect()
        };
        let mut found = take(terrain.steps.toggles().into_iter().map(|toggle| vec![toggle]).collect());
        let dependence = |single: &Derivative| single.rms.powi(2) - single.mean.powi(2);
        let involved = found
            .iter()
            .sorted_by(|a, b| dependence(b).total_cmp(&dependence(a)))
            .map(|single| single.toggles[0].clone())
            .collect_vec();
        for (order, count) in (2..).zip(TRIED_TOGETHER) {
            let sets = involved.iter().take(count).sorted_by_key(|toggle| toggle.option).cloned().combinations(order);
            let apart =
                |set: &Vec<Toggle>| set.iter().flat_map(|toggle| &toggle.after).map(|(option, _)| option).all_unique();
            found.extend(take(sets.filter(|set| apart(set) && terrain.steps.is_common(set)).collect()));
        }
        found
    }
}

impl Surveyor<'_> {
    /// The exact value where there is one, and else the model's.
    fn values(&self, configs: &[Config]) -> Vec<f64> {
        super::known_or(configs, self.terrain.exact, |rest| self.model.predict(rest))
    }

    /// `reach` is the number of standard errors in the margin.
    fn derivative(&self, toggles: Vec<Toggle>, reach: f64) -> Option<Derivative> {
        let (terrain, order, most) = (self.terrain, toggles.len(), CONTEXTS[toggles.len() - 1]);
        let is_exact = |corners: &[Config]| corners.iter().all(|corner| (terrain.exact)(corner).is_some());
        let mut cubes = terrain.steps.cubes(&toggles).peekable();
        cubes.peek()?;
        let first = cubes.by_ref().take(FIRST_CORNERS >> order).flatten().collect_vec();
        let values = self.values(&first);
        let mut differences = terrain.differences(&values, order);
        let doubt = self.doubt(&first, &values, order).max(self.scatter(&toggles));
        let wanted = if is_exact(&first) {
            most
        } else {
            (standard_deviation(&differences).powi(2) / (SAMPLING_SHARE * doubt)) as usize
        };
        let more = cubes.by_ref().take(wanted.min(most).saturating_sub(differences.len())).flatten().collect_vec();
        differences.extend(terrain.differences(&self.values(&more), order));
        let took_all = { cubes }.next().is_none();
        let variance_of_one = if !terrain.steps.is_common(&toggles) {
            // A few stray pairs of rows say little about the others.
            standard_deviation(&differences).powi(2).max(2.0 * self.unexplained)
        } else if terrain.steps.is_complete() && took_all {
            0.0
        } else {
            standard_deviation(&differences).powi(2)
        };
        let modelling = if is_exact(&first) && is_exact(&more) { 0.0 } else { doubt };
        let margin = reach * (variance_of_one / differences.len() as f64 + modelling).sqrt();
        let rms = mean(differences.iter().map(|difference| difference * difference)).sqrt();
        Some(Derivative { toggles, mean: mean(differences), margin, rms })
    }

    /// The variance of the mean difference over these cubes: within the leading member, and between the members.
    fn doubt(&self, corners: &[Config], values: &[f64], order: usize) -> f64 {
        let Surveyor { terrain, model, posterior, .. } = self;
        let stretch =
            |value: f64| 1.0 / posterior.member.scale.slope(value) / if terrain.relative { value } else { 1.0 };
        let weight = |(corner, &value)| sign(corner, order) * stretch(value) / (values.len() >> order) as f64;
        let within = posterior.variance_of_sum(corners, &values.iter().enumerate().map(weight).collect_vec());
        if model.members.len() == 1 {
            return within;
        }
        let own = |member| mean(terrain.differences(&model.predict_by(member, corners).collect_vec(), order));
        let opinions = model.members.iter().map(|member| (member.share, own(member))).collect_vec();
        let centre: f64 = opinions.iter().map(|(share, opinion)| share * opinion).sum();
        within + opinions.iter().map(|(share, opinion)| share * (opinion - centre).powi(2)).sum::<f64>()
    }

    /// The variance of a plain comparison of the measurements at each corner. The prior shrinks small effects and their
    /// uncertainty to nothing, but what the model cannot explain hides them all the same.
    fn scatter(&self, toggles: &[Toggle]) -> f64 {
        let corner =
            |point: &Config| toggles.iter().fold(0, |bits, toggle| 2 * bits + usize::from(point.has(toggle.option)));
        let counts = self.model.support.iter().map(corner).counts();
        // A corner that was never measured counts as half a measurement.
        let each = (0..1 << toggles.len()).map(|corner| counts.get(&corner).map_or(2.0, |&count| 1.0 / count as f64));
        self.unexplained.max(self.noise * self.noise) * each.sum::<f64>()
    }
}

/// A corner's sign in the difference over its cube.
fn sign(corner: usize, order: usize) -> f64 {
    if (order - (corner % (1 << order)).count_ones() as usize).is_multiple_of(2) { 1.0 } else { -1.0 }
}
