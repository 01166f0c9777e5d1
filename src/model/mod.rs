//! The learner and what is read from its models. Nothing here touches a file or a process.

pub mod design;
pub mod effects;
mod evidence;
mod kernel;
mod learner;
mod member;
mod scale;
pub mod spectrum;
pub mod walsh;

pub use learner::{Effort, Learner};
use member::Member;

use crate::space::Config;
use crate::stats::least;
use kernel::Points;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// A weighted average of Fourier series, each on its own scale.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    members: Vec<Member>,
    support: Points,
    values: Vec<f64>,
    /// No prediction lies outside these.
    pub limits: (f64, f64),
}

impl Model {
    fn new(mut members: Vec<Member>, support: Points, values: Vec<f64>, limits: (f64, f64)) -> Model {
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

    pub fn predict(&self, configs: &[Config]) -> Vec<f64> {
        let one = |scratch: &mut Vec<f64>, config: &Config| {
            let parts = self.members.iter().map(|member| {
                (member.share, self.clip(member.scale.backward(member.latent(&self.support, config, scratch))))
            });
            // For positive values, a geometric mean keeps one member's high guess from swamping a low truth.
            self.clip(if self.limits.0 > 0.0 {
                parts.map(|(share, value)| share * value.ln()).sum::<f64>().exp()
            } else {
                parts.map(|(share, value)| share * value).sum()
            })
        };
        configs.par_iter().with_min_len(256).map_init(Vec::new, one).collect()
    }

    fn share_of(&self, power: f64) -> f64 {
        self.members.iter().filter(|member| member.scale.power == power).map(|member| member.share).sum()
    }

    /// The member that speaks for the model where one is needed: the peak of the most probable scale.
    fn leader(&self) -> &Member {
        least(self.members.iter().rev(), |member| -self.share_of(member.scale.power)).expect("a model has a member")
    }

    /// Each measurement's prediction from the others, with the measurement.
    pub fn left_out(&self) -> Vec<(f64, f64)> {
        let predicted = self.leader().posterior(&self.support).left_out(&self.values);
        predicted.into_iter().map(|predicted| self.clip(predicted)).zip(self.values.iter().copied()).collect()
    }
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
