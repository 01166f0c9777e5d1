//! One configuration, run in turn on both revisions.

use super::Policy;
use crate::certificate::signs::{alpha_for_shared_errors, shows_majority};
use crate::error::Result;
use crate::oracle::{Attempt, Failure, Oracle, Prepared, Reading, Stage};
use crate::random::Random;
use crate::space::Config;
use crate::stats::median;
use crate::units::convert;
use itertools::Itertools;
use rand::RngExt;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};
use std::collections::{BTreeMap, BTreeSet};

/// A run must fail this often in a row, or time out, before its configuration is suspected of failing.
const TRIES: usize = 3;
/// Stands for a change to or from zero.
const LARGEST_FACTOR: f64 = 1e9;

/// The same request to Cargo, as a configuration of the base and of the new revision.
pub type Pair = [Config; 2];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Comparison {
    /// Why the base, or the new revision, gave nothing.
    pub failures: [Option<Failure>; 2],
    /// Whether the executables are equal, so that their times need no comparing.
    pub same_program: bool,
    /// Rounds in which both revisions worked.
    pub rounds: usize,
    /// How often fresh runs did not bear out a suspicion of it.
    pub acquittals: usize,
    /// Rounds in which only the new revision timed out.
    #[serde(default)]
    pub timeouts: usize,
    pub metrics: BTreeMap<String, Samples>,
    /// Metrics that only the base gave, and only the new revision.
    pub unmatched: [BTreeSet<String>; 2],
}

/// One metric's values on the base and on the new revision, round by round.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Samples {
    pub unit: String,
    pub pairs: Vec<[f64; 2]>,
    /// For a value that is taken only once, its relative standard error.
    pub once: Option<f64>,
    /// Rounds that gave no pair because the new revision timed out. They count against its being clean.
    #[serde(default)]
    pub timeouts: usize,
}

/// The two sides in random order, so that drift favours neither.
pub fn sides(random: &mut Random) -> [usize; 2] {
    if random.random() { [0, 1] } else { [1, 0] }
}

impl Samples {
    /// The logarithm of how many times worse the new value is.
    fn worsening([base, new]: [f64; 2], sign: f64) -> f64 {
        if base > 0.0 && new > 0.0 {
            sign * (new / base).ln()
        } else if base > 0.0 && sign < 0.0 {
            LARGEST_FACTOR.ln()
        } else {
            let step = sign * (new - base);
            if step == 0.0 { 0.0 } else { step.signum() * (step / base).abs().min(LARGEST_FACTOR).ln_1p() }
        }
    }

    pub fn typical_worsening(&self, sign: f64) -> f64 {
        median(self.pairs.iter().map(|&pair| Samples::worsening(pair, sign)))
    }

    /// The round with the median change, so that the two values and the change between them agree.
    pub fn typical_round(&self) -> [f64; 2] {
        let by_change =
            self.pairs.iter().sorted_by(|a, b| Samples::worsening(**a, 1.0).total_cmp(&Samples::worsening(**b, 1.0)));
        by_change.copied().nth(self.pairs.len() / 2).unwrap_or_default()
    }

    pub fn medians(&self) -> [f64; 2] {
        [0, 1].map(|side| median(self.pairs.iter().map(|pair| pair[side])))
    }

    /// Whether the runs show, with error probability `alpha`, that the metric is past its threshold, or that it is not.
    pub fn shows(&self, regressed: bool, name: &str, policy: &Policy, alpha: f64) -> bool {
        // Rounding must not push a change of exactly the threshold past it.
        let threshold = policy.threshold(name).ln_1p() + 1e-12;
        let mut excesses =
            self.pairs.iter().map(|&pair| Samples::worsening(pair, policy.sign(name, &self.unit)) - threshold);
        let Some(imprecision) = self.once else {
            let lost = std::iter::repeat_n(false, if regressed { 0 } else { self.timeouts });
            return shows_majority(lost.chain(excesses.map(|excess| (excess > 0.0) == regressed)), alpha);
        };
        let margin = -Normal::standard().inverse_cdf(alpha) * imprecision * std::f64::consts::SQRT_2;
        excesses.next().is_some_and(|excess| if regressed { excess > margin } else { excess <= -margin })
    }
}

impl Comparison {
    /// What is known once both sides are built.
    pub fn begin(built: [Attempt<Prepared>; 2], policy: &Policy) -> Result<Comparison> {
        let mut comparison = Comparison::default();
        match built {
            [Ok(base), Ok(new)] => {
                comparison.same_program = base.identity.is_some() && base.identity == new.identity;
                comparison.add([base.readings, new.readings], true, policy)?;
            }
            built => comparison.failures = built.map(Attempt::err),
        }
        Ok(comparison)
    }

    fn has_run(&self) -> bool {
        self.rounds + self.timeouts + self.acquittals > 0
    }

    /// This comparison, once both sides have been readied again. `None` if the base is not ready this time: a draw
    /// whose base has worked stays, or those that need many rounds would be dropped most often.
    pub fn continued_by(&self, begun: Comparison) -> Option<Comparison> {
        if begun.failures[0].is_some() && self.has_run() {
            None
        } else if self.rounds == 0 {
            // The readings that are taken once may be missing from it.
            Some(Comparison { acquittals: self.acquittals, timeouts: self.timeouts, ..begun })
        } else {
            Some(Comparison { failures: begun.failures, ..self.clone() })
        }
    }

    fn add(&mut self, [base, new]: [Vec<Reading>; 2], once: bool, policy: &Policy) -> Result<()> {
        let lacks = |readings: &[Reading], name: &String| !readings.iter().any(|reading| reading.name == *name);
        let wanted = new.iter().map(|reading| &reading.name).filter(|name| !policy.unwanted.contains(name));
        self.unmatched[1].extend(wanted.filter(|name| lacks(&base, name)).cloned());
        for Reading { name, unit, value, imprecision } in
            base.into_iter().filter(|reading| !policy.unwanted.contains(&reading.name))
        {
            let Some(other) = new.iter().find(|other| other.name == name) else {
                self.unmatched[0].insert(name);
                continue;
            };
            let samples = self.metrics.entry(name.clone()).or_insert_with(|| Samples {
                unit: unit.clone(),
                pairs: vec![],
                once: once.then_some(imprecision),
                timeouts: self.timeouts,
            });
            samples.pairs.push([
                value * convert(&unit, &samples.unit, &name)?,
                other.value * convert(&other.unit, &samples.unit, &name)?,
            ]);
        }
        Ok(())
    }

    /// Runs both sides one right after the other.
    pub fn run_round(
        &mut self,
        oracles: &mut [&mut dyn Oracle; 2],
        pair: &Pair,
        policy: &Policy,
        random: &mut Random,
    ) -> Result<()> {
        let mut readings = [vec![], vec![]];
        for side in sides(random) {
            for _ in 0..TRIES {
                match oracles[side].run(&pair[side])?.and_then(Reading::all_usable) {
                    Ok(found) => (readings[side], self.failures[side]) = (found, None),
                    Err(failure) => self.failures[side] = Some(failure),
                }
                if self.failures[side].as_ref().is_none_or(|failure| failure.stage == Stage::Timeout) {
                    break;
                }
            }
        }
        if self.failures[0].is_some() && (self.rounds > 0 || self.acquittals > 0) {
            // Dropping a draw whose base has worked before would drop those that need many rounds most often.
            self.failures = [None, None];
        } else if self.works() {
            self.rounds += 1;
            self.add(readings, oracles[0].is_recorded(), policy)?;
        } else if self.breakage().is_some_and(|failure| failure.stage == Stage::Timeout) {
            self.timeouts += 1;
            self.metrics.values_mut().for_each(|samples| samples.timeouts += 1);
        }
        Ok(())
    }

    pub fn works(&self) -> bool {
        self.failures.iter().all(Option::is_none)
    }

    /// Whether there is anything to compare with.
    pub fn has_base(&self) -> bool {
        self.failures[0].is_none() && (self.failures[1].is_some() || self.acquittals > 0 || !self.metrics.is_empty())
    }

    /// The new revision's failure, where the base worked.
    pub fn breakage(&self) -> Option<&Failure> {
        self.failures[1].as_ref().filter(|_| self.failures[0].is_none())
    }

    /// The metrics that the base gave, and the new revision never did.
    pub fn missing(&self) -> impl Iterator<Item = &String> {
        self.unmatched[0].iter().filter(|name| !self.metrics.contains_key(*name))
    }

    /// Forgets the failures that may have passed since an earlier run. Says whether anything is left.
    pub fn forget_passing_failures(&mut self) -> bool {
        let has_passing = self.failures.iter().flatten().any(|failure| !failure.lasting);
        if has_passing {
            self.failures = [None, None];
        }
        !has_passing || self.has_run()
    }

    /// Whether the base has yet to show that it runs, where the new revision does not build.
    pub fn needs_base_run(&self) -> bool {
        self.rounds == 0 && self.breakage().is_some_and(|failure| failure.stage <= Stage::Link)
    }

    fn judged(&self) -> impl Iterator<Item = (&String, &Samples)> {
        self.metrics.iter().filter(|(_, samples)| !self.same_program || samples.once.is_some())
    }

    pub fn is_clean(&self, policy: &Policy) -> bool {
        self.works()
            && self.rounds > 0
            && !self.metrics.is_empty()
            && self.judged().all(|(name, samples)| {
                let alpha = if samples.once.is_some() { alpha_for_shared_errors(policy.delta) } else { policy.delta };
                samples.shows(false, name, policy, alpha)
            })
    }

    /// Whether another round could change the verdict.
    pub fn wants_round(&self, policy: &Policy) -> bool {
        let shows =
            |regressed, (name, samples): (&String, &Samples)| samples.shows(regressed, name, policy, policy.delta);
        let open = self.judged().any(|metric| metric.1.once.is_none() && !shows(false, metric));
        self.works()
            && (self.rounds == 0 || open && (self.acquittals > 0 || !self.judged().any(|metric| shows(true, metric))))
    }

    /// How far each metric seems to be past its threshold, on a logarithmic scale.
    pub fn excesses<'a>(&'a self, policy: &'a Policy) -> impl Iterator<Item = (&'a String, f64)> {
        self.judged().map(|(name, samples)| {
            (name, samples.typical_worsening(policy.sign(name, &samples.unit)) - policy.threshold(name).ln_1p() - 1e-12)
        })
    }
}
