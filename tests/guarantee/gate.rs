//! The gate's two promises: few false alarms, and few false passes.

use crate::{scramble, smooth, space};
use cargo_fourier::internals::{Gate, GateQuestion, stream};
use cargo_fourier::{
    Attempt, Comparison, Config, Failure, GateVerdict, Oracle, Policy, Prepared, Reading, Result, Samples, Stage,
};
use rand::RngExt;
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, Normal};
use std::cell::RefCell;

/// One machine for both revisions: it slows steadily, wanders, and now and then stalls.
struct Machine {
    random: cargo_fourier::internals::Random,
    noise: f64,
    wander: f64,
    age: f64,
}

struct Revision<'a> {
    machine: &'a RefCell<Machine>,
    metrics: usize,
    factor: &'a dyn Fn(&Config) -> f64,
}

impl Oracle for Revision<'_> {
    fn run(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
        let Machine { random, noise, wander, age } = &mut *self.machine.borrow_mut();
        (*wander, *age) = (0.75 * *wander + *noise * random.random_range(-1.0..1.0), *age + 0.0005);
        let level = smooth(config)
            * (self.factor)(config)
            * (1.0 + *age)
            * wander.exp()
            * if random.random_bool(0.01) { 3.0 } else { 1.0 };
        Ok(Ok((0..self.metrics)
            .map(|index| Reading::new(index.to_string(), "", level * (*noise * random.random_range(-1.0..1.0)).exp()))
            .collect()))
    }
}

/// How many of `runs` seeded gates end in each verdict: pass, regressed, inconclusive.
fn verdicts(
    runs: u64,
    metrics: usize,
    noise: f64,
    policy: &Policy,
    factor: impl Fn(&Config, u64) -> f64 + Sync,
) -> [u64; 3] {
    let space = space(12);
    let run = |seed: u64| {
        let machine = &RefCell::new(Machine { random: stream(seed, "machine", 0), noise, wander: 0.0, age: 0.0 });
        let mut base = Revision { machine, metrics, factor: &|_| 1.0 };
        let mut new = Revision { machine, metrics, factor: &|config| factor(config, seed) };
        Gate::in_memory([&space, &space], [&mut base, &mut new], GateQuestion::new(&space, policy.clone(), seed))
            .judge()
            .unwrap()
            .verdict
    };
    let all: Vec<GateVerdict> = (0..runs).into_par_iter().map(run).collect();
    [GateVerdict::Pass, GateVerdict::Regressed, GateVerdict::Inconclusive]
        .map(|verdict| all.iter().filter(|other| **other == verdict).count() as u64)
}

#[test]
fn equal_behaviour_raises_no_alarm_and_passes_through_drifting_noise() {
    for metrics in [1, 50] {
        let [passes, alarms, _] = verdicts(200, metrics, 0.06, &Policy::default(), |_, _| 1.0);
        assert!(alarms == 0 && passes >= 190, "{passes} passes and {alarms} alarms with {metrics} metrics");
    }
}

/// With a threshold of 0, equal behaviour sits right on the edge, where an alarm is as likely as it can be.
#[test]
fn false_alarms_stay_within_delta_on_the_edge_of_the_threshold() {
    for metrics in [1, 50] {
        let [passes, alarms, _] =
            verdicts(200, metrics, 0.06, &Policy { threshold: 0.0, share: 0.5, ..Policy::default() }, |_, _| 1.0);
        assert!(alarms <= 10 && passes == 0, "{passes} passes and {alarms} alarms with {metrics} metrics");
    }
}

#[test]
fn a_scattered_regression_passes_no_more_often_than_delta() {
    let policy = Policy { share: 0.1, delta: 0.2, ..Policy::default() };
    for slowdown in [1.101, 1.5] {
        let [passes, alarms, _] =
            verdicts(200, 1, 0.03, &policy, |config, seed| if scramble(config, seed) < 0.1 { slowdown } else { 1.0 });
        assert!(passes <= 40 && (slowdown < 1.2 || alarms >= 160), "{passes} passes and {alarms} alarms at {slowdown}");
    }
}

#[test]
fn runs_that_fail_at_random_on_both_sides_raise_few_alarms() {
    let space = space(12);
    let alarms = (0..200).into_par_iter().filter(|&seed| {
        let [mut base, mut new] = [0, 1].map(|side| {
            let mut random = stream(seed, "flaky", side);
            crate::Program(move |_: &Config| random.random_bool(0.6).then_some(1.0))
        });
        Gate::in_memory([&space, &space], [&mut base, &mut new], GateQuestion::new(&space, Policy::default(), seed))
            .judge()
            .unwrap()
            .verdict
            == GateVerdict::Regressed
    });
    assert!(alarms.count() <= 10);

    // The same gate does raise one where only the new side fails.
    let (mut base, mut new) = (crate::Program(|_: &Config| Some(1.0)), crate::Program(|_: &Config| None));
    let gate =
        Gate::in_memory([&space, &space], [&mut base, &mut new], GateQuestion::new(&space, Policy::default(), 0));
    assert_eq!(gate.judge().unwrap().verdict, GateVerdict::Regressed);
}

/// A build time: taken once for each configuration, with an error of 3%.
struct TimedOnce(f64, u64);

impl Oracle for TimedOnce {
    fn run(&mut self, _: &Config) -> Result<Attempt<Vec<Reading>>> {
        Ok(Ok(vec![]))
    }

    fn prepare(&mut self, configs: &[Config]) -> Result<Vec<Attempt<Prepared>>> {
        let value = |config| self.0 * (0.03 * Normal::standard().inverse_cdf(scramble(config, self.1))).exp();
        let readings = |config| vec![Reading { imprecision: 0.03, ..Reading::new("build-time", "ns", value(config)) }];
        Ok(configs.iter().map(|config| Ok(Prepared { identity: None, readings: readings(config) })).collect())
    }
}

#[test]
fn a_value_that_is_taken_once_does_not_confirm_itself() {
    let space = space(12);
    let alarms = |factor: f64| {
        let verdict = |seed| {
            Gate::in_memory(
                [&space, &space],
                [&mut TimedOnce(1.0, 2 * seed), &mut TimedOnce(factor, 2 * seed + 1)],
                GateQuestion::new(&space, Policy::default(), seed),
            )
            .judge()
            .unwrap()
            .verdict
        };
        (0..200).into_par_iter().filter(|&seed| verdict(seed) == GateVerdict::Regressed).count()
    };
    assert!(alarms(1.099) <= 10 && alarms(1.4) == 200);
}

/// Regressed draws near the threshold take the most rounds, so they meet the most failures.
#[test]
fn a_flaky_base_hides_no_regression() {
    let (space, policy) = (space(12), Policy { share: 0.2, ..Policy::default() });
    let passes = (0..200).into_par_iter().filter(|&seed| {
        let [mut failing, mut noise] = [0, 1].map(|side| stream(seed, "flaky", side));
        let mut base = crate::Program(move |_: &Config| failing.random_bool(0.6).then_some(1.0));
        let mut new = crate::Program(move |config: &Config| {
            Some(if scramble(config, seed) < 0.2 && noise.random_bool(0.55) { 2.0 } else { 1.0 })
        });
        Gate::in_memory([&space, &space], [&mut base, &mut new], GateQuestion::new(&space, policy.clone(), seed))
            .judge()
            .unwrap()
            .verdict
            == GateVerdict::Pass
    });
    // The promise is 10 of 200; this allows for two standard deviations.
    assert!(passes.count() <= 16);

    // With no regression, such a base does pass.
    let mut failing = stream(0, "flaky", 0);
    let mut base = crate::Program(move |_: &Config| failing.random_bool(0.6).then_some(1.0));
    let mut new = crate::Program(|_: &Config| Some(1.0));
    let gate = Gate::in_memory([&space, &space], [&mut base, &mut new], GateQuestion::new(&space, policy, 0));
    assert_eq!(gate.judge().unwrap().verdict, GateVerdict::Pass);
}

/// All configurations share their slow compilation unit, and so the error of its one timing.
#[test]
fn an_error_that_all_draws_share_passes_no_more_often_than_delta() {
    struct Shared(f64, u64);
    impl Oracle for Shared {
        fn run(&mut self, _: &Config) -> Result<Attempt<Vec<Reading>>> {
            Ok(Ok(vec![]))
        }

        fn prepare(&mut self, configs: &[Config]) -> Result<Vec<Attempt<Prepared>>> {
            let value = |config| if scramble(config, self.1) < 0.2 { self.0 } else { 0.5 };
            let readings =
                |config| vec![Reading { imprecision: 0.03, ..Reading::new("build-time", "ns", value(config)) }];
            Ok(configs.iter().map(|config| Ok(Prepared { identity: None, readings: readings(config) })).collect())
        }
    }
    const RUNS: u64 = 1000;
    let (space, policy) = (space(12), Policy { share: 0.2, delta: 0.2, ..Policy::default() });
    let passes = (0..RUNS).into_par_iter().filter(|&seed| {
        let error = 0.03 * 2_f64.sqrt() * Normal::standard().inverse_cdf((seed as f64 + 0.5) / RUNS as f64);
        let oracles: [&mut dyn Oracle; 2] = [&mut Shared(1.0, seed), &mut Shared(1.101 * error.exp(), seed)];
        let question = GateQuestion::new(&space, policy.clone(), seed);
        let budget = Some(question.clean_draws_needed(false) + 1);
        let gate = Gate::in_memory([&space, &space], oracles, GateQuestion { budget, ..question });
        gate.judge().unwrap().verdict == GateVerdict::Pass
    });
    let passes = passes.count();
    assert!((1..=200).contains(&passes), "{passes} of {RUNS}");
}

/// Counts instructions once, and fails to in the tries that `fails` picks.
struct Counted<F> {
    instructions: f64,
    tries: usize,
    fails: F,
}

impl<F: Fn(usize) -> bool> Oracle for Counted<F> {
    fn run(&mut self, _: &Config) -> Result<Attempt<Vec<Reading>>> {
        Ok(Ok(vec![Reading::new("time", "ns", 1.0)]))
    }

    fn run_once(&mut self, _: &Config) -> Result<Attempt<Vec<Reading>>> {
        self.tries += 1;
        let failure = (self.fails)(self.tries).then(|| Failure::new(Stage::Run, "it broke"));
        Ok(failure.map_or(Ok(vec![Reading::new("instructions", "", self.instructions)]), Err))
    }
}

#[test]
fn a_count_that_fails_at_first_is_still_compared() {
    let space = space(0);
    let mut base = Counted { instructions: 1.0, tries: 0, fails: |_| false };
    let mut new = Counted { instructions: 2.0, tries: 0, fails: |tries| tries == 1 };
    let outcome =
        Gate::in_memory([&space, &space], [&mut base, &mut new], GateQuestion::new(&space, Policy::default(), 0))
            .judge()
            .unwrap();
    assert_eq!(outcome.verdict, GateVerdict::Regressed);
}

#[test]
fn a_draw_with_rounds_outlasts_a_failure_of_the_base() {
    let (failure, open) = (Failure::new(Stage::Run, "it broke"), Comparison { rounds: 40, ..Comparison::default() });
    let with = |failures| open.continued_by(Comparison { failures, ..Comparison::default() }).map(|next| next.rounds);
    assert_eq!((with([Some(failure.clone()), None]), with([None, Some(failure)])), (None, Some(40)));
}

#[test]
fn a_timeout_counts_against_being_clean() {
    let is_clean = |timeouts| {
        Samples { unit: String::new(), pairs: vec![[1.0, 1.0]; 6], single_value_error: None, timeouts }.shows(
            false,
            "t",
            &Policy::default(),
            0.05,
        )
    };
    assert!(is_clean(0) && !is_clean(1));
}
