//! Reads the effects and the spectrum from a model, and gives each effect its verdict.

use super::effect::{Effect, Spectrum, Verdict};
use super::fitted::{Fitted, Predictor};
use crate::cause::LabelledConfigs;
use crate::error::Result;
use crate::model::effects::{Derivative, EffectInputs};
use crate::model::steps::Steps;
use crate::model::{Effort, Learner};
use crate::random::stream;
use crate::space::{Config, Domain, Formula, Literal, Space};
use crate::stats::{median, min_max};
use itertools::Itertools;
use rand::seq::SliceRandom;
use std::collections::HashSet;

/// The configurations over which effects are averaged. More would take longer, for less than the model's own error.
const CONTEXTS: usize = 4096;
/// As many as a report has room for.
const COEFFICIENTS: usize = 12;
/// The logarithm of a factor past which an interval says nothing, and would soon overflow.
const WIDEST: f64 = 30.0;
/// An effect that is not shown to matter is still mentioned if it could be this many times a negligible one, and this
/// many standard errors. Lower values would fill the report with doubts, and higher ones would hide real effects.
const NOTABLE_OVER_NEGLIGIBLE: f64 = 5.0;
const STANDARD_ERRORS_OF_A_REAL_CHANGE: f64 = 3.0;

impl Fitted {
    /// Adds the effects and the spectrum. `successes` are the configurations that gave any metric.
    pub(crate) fn explained(
        mut self,
        space: &Space,
        domain: &Domain,
        successes: &[&Config],
        failed: &HashSet<&Config>,
    ) -> Result<Fitted> {
        let (present, absent): (Vec<Config>, Vec<Config>) =
            successes.iter().copied().cloned().partition(|config| self.measurement(config).is_some());
        let shared = |literal: &Literal| present.iter().all(|config| config.meets(&[*literal]));
        if !absent.is_empty() {
            self.exists_when =
                Some(LabelledConfigs { good: absent, bad: present.clone() }.simplest_cause(&present[0], space.width()))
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
            steps: Steps { domain: &domain, failed, contexts: &contexts, defaults: &space.defaults },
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

    /// The size of an effect that is too small to act on, and a measurement's standard error, on the effects' scale.
    fn negligible_and_noise(&self) -> (f64, f64) {
        let (low, high) = self.range();
        let typical = median(self.data.iter().map(|(_, value)| *value));
        let noise = if self.relative { self.metric.noise / typical } else { self.metric.noise };
        // It is 1%, less for an exact metric that hardly varies, and never far under the noise.
        let negligible = if !self.relative {
            (high - low) / 100.0
        } else if noise > 0.0 {
            0.01
        } else {
            ((high / low).ln() / 50.0).min(0.01)
        };
        (negligible.max(noise / 2.0), noise)
    }

    /// Every option's effect, and the interactions that matter.
    fn judge(&self, derivatives: Vec<Derivative>) -> Vec<Effect> {
        let (negligible, noise) = self.negligible_and_noise();
        let notable = NOTABLE_OVER_NEGLIGIBLE * negligible;
        let above_noise = STANDARD_ERRORS_OF_A_REAL_CHANGE * noise;
        let matters = |derivative: &Derivative| derivative.mean.abs() > derivative.margin.max(negligible);
        let sizes = derivatives.iter().filter(|derivative| matters(derivative)).map(|derivative| derivative.mean.abs());
        let (_, largest) = min_max(sizes);
        let effect = |derivative: &Derivative| {
            let could_be = derivative.mean.abs() + derivative.margin;
            let verdict = if matters(derivative) {
                Verdict::Matters
            } else if derivative.rms > notable.max(above_noise).max(2.0 * derivative.margin) {
                Verdict::Depends
            } else if could_be > notable.max(above_noise).max(largest / NOTABLE_OVER_NEGLIGIBLE) {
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
