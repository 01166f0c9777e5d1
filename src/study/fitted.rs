//! One metric's model, with what is claimed about it and what is read from it.

use super::cause::Verdicts;
use super::findings::Failed;
use super::ledger::Metric;
use super::track::Track;
use crate::certificate::Certificate;
use crate::error::Result;
use crate::model::effects::{Derivative, Terrain};
use crate::model::spectrum::Coefficient;
use crate::model::steps::Steps;
use crate::model::walsh::Series;
use crate::model::{Blend, Effort, Learner, known_or};
use crate::random::stream;
use crate::space::{Config, Domain, Formula, Literal, Space};
use crate::stats::{extent, mean};
use itertools::Itertools;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

const SURVEY: usize = 4096;
const COEFFICIENTS: usize = 12;

#[derive(Serialize, Deserialize)]
pub struct Fitted {
    pub metric: Metric,
    /// `None` where none was sought.
    pub certificate: Option<Certificate>,
    /// Sorted by configuration.
    pub data: Vec<(Config, f64)>,
    pub predictor: Predictor,
    /// Whether every configuration that works was measured.
    pub exhaustive: bool,
    /// What must hold for this metric to exist at all.
    pub exists_when: Vec<Literal>,
    /// Predictions made without the configuration's own value, each with that value.
    pub forecasts: Vec<(f64, f64)>,
    /// The estimated bound by the number of configurations measured.
    pub progress: Vec<(usize, f64)>,
    /// Whether effects are ratios. They are differences for a metric that can be zero or negative.
    pub relative: bool,
    /// The largest first.
    pub effects: Vec<Effect>,
    pub spectrum: Spectrum,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Predictor {
    Bayesian(Blend),
    /// From Algorithm 1.
    Series(Series),
}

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
    pub(super) fn new(metric: Metric, mut data: Vec<(Config, f64)>, predictor: Predictor) -> Fitted {
        data.sort_by(|a, b| a.0.cmp(&b.0));
        Fitted {
            relative: data.iter().all(|(_, value)| *value > 0.0),
            metric,
            certificate: None,
            data,
            predictor,
            exhaustive: false,
            exists_when: vec![],
            forecasts: vec![],
            progress: vec![],
            effects: vec![],
            spectrum: Spectrum::default(),
        }
    }

    /// The very model that the certificate is about.
    pub(super) fn certified(track: Track, (blend, certificate): (Blend, Certificate)) -> Fitted {
        let exhaustive = track.is_exhausted();
        let Track { metric, data, forecasts, progress, .. } = track;
        Fitted {
            certificate: Some(certificate),
            exhaustive,
            forecasts,
            progress,
            ..Fitted::new(metric, data, Predictor::Bayesian(blend))
        }
    }

    /// The most accurate model of `data`, with forecasts by cross-validation.
    pub fn estimated(width: usize, data: Vec<(Config, f64)>, metric: Metric) -> Option<Fitted> {
        const FOLDS: usize = 10;
        /// Folds are run until they have held out this many rows.
        const ENOUGH: usize = 150;
        let fit = |data: &[(Config, f64)], effort| Learner::new(width).fit(data, effort).extrapolating();
        let model = (!data.is_empty()).then(|| fit(&data, Effort::Thorough))?;
        let mut shuffled = data.clone();
        shuffled.shuffle(&mut stream(0, "folds", 0));
        let size = data.len().div_ceil(FOLDS).min(SURVEY);
        let starts =
            (0..data.len()).step_by(size).take(if data.len() < 2 { 0 } else { ENOUGH.div_ceil(size) }).collect_vec();
        let forecasts = starts.into_par_iter().flat_map_iter(|start| {
            let mut rest = shuffled.clone();
            let (configs, values): (Vec<Config>, Vec<f64>) = rest.drain(start..(start + size).min(data.len())).unzip();
            fit(&rest, Effort::Quick).predict(&configs).into_iter().zip(values)
        });
        Some(Fitted { forecasts: forecasts.collect(), ..Fitted::new(metric, data, Predictor::Bayesian(model.into())) })
    }

    pub fn measurement(&self, config: &Config) -> Option<f64> {
        self.data.binary_search_by(|(other, _)| other.cmp(config)).ok().map(|index| self.data[index].1)
    }

    /// The measurement where there is one, and else the model's value.
    pub fn predict(&self, configs: &[Config]) -> Vec<f64> {
        known_or(
            configs,
            |config| self.measurement(config),
            |rest| match &self.predictor {
                Predictor::Bayesian(blend) => blend.predict(rest),
                Predictor::Series(series) => series.predict(rest),
            },
        )
    }

    /// The least and the greatest value measured.
    pub fn range(&self) -> (f64, f64) {
        extent(self.data.iter().map(|(_, value)| *value))
    }

    /// The mean error of the later forecasts, and their number: relative where effects are, and else in the unit.
    pub fn estimated_error(&self) -> Option<(f64, usize)> {
        // A study's first forecasts came from far worse models than the final one.
        let later = &self.forecasts[if self.progress.is_empty() { 0 } else { self.forecasts.len() / 2 }..];
        let errors =
            later.iter().map(|(predicted, value)| (predicted - value).abs() / if self.relative { *value } else { 1.0 });
        (!later.is_empty()).then(|| (mean(errors), later.len()))
    }

    /// `sign` is 1 where less is better, and −1 where more is.
    pub fn best_seen(&self, sign: f64) -> &(Config, f64) {
        crate::stats::least(&self.data, |(_, value)| sign * value).expect("a model has data")
    }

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
        let domain = if self.exists_when.is_empty() {
            domain.clone()
        } else {
            domain.narrowed(Formula::all_of(&self.exists_when))?
        };
        let refitted;
        let model = match &self.predictor {
            Predictor::Bayesian(blend) => &blend.last,
            Predictor::Series(_) => {
                refitted = Learner::new(space.width()).fit(&self.data, Effort::Quick);
                &refitted
            }
        };
        let mut random = stream(0, "effects", 0);
        let mut survey = domain.survey(SURVEY, &mut random);
        survey.shuffle(&mut random);
        let derivatives = model.derivatives(&Terrain {
            steps: Steps {
                width: space.width(),
                complete: survey.len() as f64 >= domain.count(),
                survey: &survey,
                defaults: &space.defaults,
                is_valid: &|config| domain.contains(config) && !failed.iter().any(|failed| failed.config == *config),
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
        let largest =
            extent(derivatives.iter().filter(|derivative| matters(derivative)).map(|derivative| derivative.mean.abs()))
                .1;
        let effect = |derivative: &Derivative| {
            let verdict = if matters(derivative) {
                Verdict::Matters
            } else if derivative.swing > (3.0 * noise).max(5.0 * slight).max(2.0 * derivative.margin) {
                Verdict::Depends
            } else if derivative.mean.abs() + derivative.margin > (5.0 * slight).max(largest / 5.0).max(3.0 * noise) {
                Verdict::Unclear
            } else {
                Verdict::Negligible
            };
            let at = |offset: f64| {
                if self.relative { (derivative.mean + offset).exp_m1() } else { derivative.mean + offset }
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
