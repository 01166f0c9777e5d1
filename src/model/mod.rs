//! The learner and what is read from its models. Nothing here touches a file or a process.

mod cholesky;
mod design;
pub mod effects;
mod evidence;
mod kernel;
mod learner;
mod member;
mod scale;
pub mod spectrum;
pub mod steps;
mod sweep;
mod vector;
pub mod walsh;

pub use learner::{Effort, Learner};
use member::{Member, Posterior};

use crate::space::Config;
use crate::stats::min_by_score;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// A weighted average of Fourier series, each on its own scale.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    members: Vec<Member>,
    support: Vec<Config>,
    values: Vec<f64>,
    /// No prediction lies outside these.
    pub limits: (f64, f64),
}

impl Model {
    fn new(mut members: Vec<Member>, support: Vec<Config>, values: Vec<f64>, limits: (f64, f64)) -> Model {
        let total: f64 = members.iter().map(|member| member.share).sum();
        members.iter_mut().for_each(|member| member.share /= total);
        Model { members, support, values, limits }
    }

    /// Lets predictions leave the range seen, by its own length or ratio. A certificate needs the model without this.
    pub fn extrapolating(mut self) -> Model {
        let (low, high) = self.limits;
        let floor = if low > 0.0 {
            low / (high / low).min(2.0)
        } else if low == 0.0 {
            0.0
        } else {
            low - (high - low)
        };
        self.limits = (floor, high + (high - low));
        self
    }

    fn clip(&self, value: f64) -> f64 {
        value.max(self.limits.0).min(self.limits.1)
    }

    /// One member's own predictions.
    fn predict_by(&self, member: &Member, configs: &[Config]) -> impl Iterator<Item = f64> {
        member.latents(&self.support, configs).into_iter().map(|latent| self.clip(member.scale.backward(latent)))
    }

    pub fn predict(&self, configs: &[Config]) -> Vec<f64> {
        // For positive values, a geometric mean keeps one member's high guess from swamping a low truth.
        let is_geometric = self.limits.0 > 0.0 && self.members.len() > 1;
        let average = |configs: &[Config]| {
            let mut sums = vec![0.0; configs.len()];
            for member in &self.members {
                for (sum, value) in sums.iter_mut().zip(self.predict_by(member, configs)) {
                    *sum += member.share * if is_geometric { value.ln() } else { value };
                }
            }
            sums.into_iter().map(|sum| self.clip(if is_geometric { sum.exp() } else { sum }))
        };
        configs.par_chunks(1024).flat_map_iter(average).collect()
    }

    /// At most `count` of the members, each standing for those before it.
    fn thinned(&self, count: usize) -> Model {
        let groups = self.members.rchunks(self.members.len().div_ceil(count)).rev();
        let speaker = |group: &[Member]| Member {
            share: group.iter().map(|member| member.share).sum(),
            ..group[group.len() - 1].clone()
        };
        Model::new(groups.map(speaker).collect(), self.support.clone(), self.values.clone(), self.limits)
    }

    fn share_of(&self, power: f64) -> f64 {
        self.members.iter().filter(|member| member.scale.power == power).map(|member| member.share).sum()
    }

    /// The member that speaks for the model where one is needed: the peak of the most probable scale.
    fn leader(&self) -> &Member {
        min_by_score(self.members.iter().rev(), |member| -self.share_of(member.scale.power))
            .expect("a model has a member")
    }

    /// Measurements' predictions from the others, each with the measurement.
    pub fn leave_one_out(&self) -> Vec<(f64, f64)> {
        self.left_out_by(&self.leader().posterior(&self.support))
    }

    fn left_out_by(&self, posterior: &Posterior) -> Vec<(f64, f64)> {
        posterior
            .leave_one_out(&self.values)
            .into_iter()
            .map(|(predicted, value)| (self.clip(predicted), value))
            .collect()
    }
}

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

/// The last model of a study, with parts of earlier ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blend {
    pub last: Model,
    /// Each with its share. The last model has the rest.
    pub earlier: Vec<(f64, Model)>,
}

impl From<Model> for Blend {
    fn from(last: Model) -> Blend {
        Blend { last, earlier: vec![] }
    }
}

impl Blend {
    pub fn predict(&self, configs: &[Config]) -> Vec<f64> {
        let last = self.last.predict(configs);
        let mut blended = last.clone();
        for (share, model) in &self.earlier {
            itertools::izip!(&mut blended, model.predict(configs), &last)
                .for_each(|(blended, earlier, last)| *blended += share * (earlier - last));
        }
        blended
    }
}
