//! What is read from a model: the effects with their verdicts, and the spectrum.

use super::cause::Verdicts;
use super::findings::Failed;
use super::fitted::{Fitted, Predictor};
use crate::error::Result;
use crate::model::effects::{Derivative, EffectInputs};
use crate::model::spectrum::Coefficient;
use crate::model::steps::Steps;
use crate::model::{Effort, Learner};
use crate::random::stream;
use crate::space::{Config, Domain, Formula, Literal, Space};
use crate::stats::min_max;
use itertools::Itertools;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

const CONTEXTS: usize = 4096;
const COEFFICIENTS: usize = 12;
/// The logarithm of a factor past which an interval says nothing, and would soon overflow.
const WIDEST: f64 = 30.0;

/// The largest Fourier coefficients but for the constant.
#[derive(Default, Serialize, Deserialize)]
pub struct Spectrum {
    pub of_logarithm: bool,
    pub terms: Vec<Coefficient>,
}

/// The average change from turning one option on, or the further change from turning several on together.
#[derive(Clone, Serialize, Deserialize)]
pub struct Effect {
    pub options: Vec<usize>,
    /// Other options that the rules make change along with these.
    pub along: Vec<Literal>,
    pub change: f64,
    pub low: f64,
    pub high: f64,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Matters,
    /// It helps in some configurations and hurts in others.
    Depends,
    /// The interval includes no effect, but also one that is large beside the others.
    Unclear,
    Negligible,
}

impl Effect {
    /// A size by which doubling and halving are equal.
    pub fn size(&self, relative: bool) -> f64 {
        if relative { self.change.ln_1p().abs() } else { self.change.abs() }
    }
}

impl Fitted {
    /// Adds the effects and the spectrum. `successes` are the configurations that gave any metric.
    pub(super) fn explained(
        mut self,
        space: &Space,
        domain: &Domain,
        successes: &[&Config],
        failed: &[Failed],
    ) -> Result<Fitted> {
        let (present, absent): (Vec<Config>, Vec<Config>) =
            successes.iter().copied().cloned().partition(|config| self.measurement(config).is_some());
        let shared = |literal: &Literal| present.iter().all(|config| config.meets(&[*literal]));
        if !absent.is_empty() {
            self.exists_when =
                Some(Verdicts { good: absent, bad: present.clone() }.simplest_cause(&present[0], space.width()))
                    .filter(|cause| cause.iter().all(shared))
                    .unwrap_or_default();
        }
        let domain = domain.narrowed(Formula::all_of(&self.exists_when))?;
        let refitted;
        let model = match &self.predictor {
            Predictor::Bayesian(blend) => &blend.last,
            Predictor::Series(_) => {
                refitted = Learner::new(space.width()).fit(&self.data, Effort::Quick);
                &refitted
            }
        };
        let mut random = stream(0, "effects", 0);
        let mut contexts = domain.list_or_sample(CONTEXTS, &mut random);
        contexts.shuffle(&mut random);
        let derivatives = model.derivatives(&EffectInputs {
            steps: Steps {
                domain: &domain,
                failed: &failed.iter().map(|failed| &failed.config).collect(),
                contexts: &contexts,
                defaults: &space.defaults,
            },
            exact: &|config| self.measurement(config).filter(|_| self.metric.noise == 0.0),
            relative: self.relative,
            noise: self.metric.noise,
        });
        self.spectrum = match &self.predictor {
            Predictor::Bayesian(_) => {
                let (terms, of_logarithm) = model.spectrum(COEFFICIENTS);
                Spectrum { of_logarithm, terms }
            }
            Predictor::Series(series) => Spectrum { of_logarithm: false, terms: series.largest(COEFFICIENTS) },
        };
        self.effects = self.judge(derivatives);
        Ok(self)
    }

    /// Every option's effect, and the interactions that matter.
    fn judge(&self, derivatives: Vec<Derivative>) -> Vec<Effect> {
        let (low, high) = self.range();
        let typical = crate::stats::median(self.data.iter().map(|(_, value)| *value));
        let (spread, noise) = if self.relative {
            ((high / low).ln(), self.metric.noise / typical)
        } else {
            (high - low, self.metric.noise)
        };
        // Too small to act on: 1%, less for an exact metric that hardly varies, and never far under the noise.
        let slight = if !self.relative {
            spread / 100.0
        } else if noise > 0.0 {
            0.01
        } else {
            (spread / 50.0).min(0.01)
        }
        .max(noise / 2.0);
        let matters = |derivative: &Derivative| derivative.mean.abs() > derivative.margin.max(slight);
        let largest = min_max(
            derivatives.iter().filter(|derivative| matters(derivative)).map(|derivative| derivative.mean.abs()),
        )
        .1;
        let effect = |derivative: &Derivative| {
            let verdict = if matters(derivative) {
                Verdict::Matters
            } else if derivative.rms > (3.0 * noise).max(5.0 * slight).max(2.0 * derivative.margin) {
                Verdict::Depends
            } else if derivative.mean.abs() + derivative.margin > (5.0 * slight).max(largest / 5.0).max(3.0 * noise) {
                Verdict::Unclear
            } else {
                Verdict::Negligible
            };
            let at = |offset: f64| {
                if self.relative {
                    (derivative.mean + offset).clamp(-WIDEST, WIDEST).exp_m1()
                } else {
                    derivative.mean + offset
                }
            };
            let along = derivative.toggles.iter().flat_map(|toggle| &toggle.after[1..]).copied().collect();
            Effect {
                options: derivative.toggles.iter().map(|toggle| toggle.option).collect(),
                along,
                change: at(0.0),
                low: at(-derivative.margin),
                high: at(derivative.margin),
                verdict,
            }
        };
        let effects = derivatives
            .iter()
            .map(effect)
            .filter(|effect| effect.options.len() == 1 || effect.verdict == Verdict::Matters);
        effects.sorted_by(|a, b| b.size(self.relative).total_cmp(&a.size(self.relative))).collect()
    }
}
