//! Many seeded studies of functions whose every value is known.

use crate::{Program, distance, scramble, smooth, space};
use cargo_fourier::internals::stream;
use cargo_fourier::{Config, Goal, Lookup, Paper, Session, Verdict};
use rand::RngExt;
use rayon::prelude::*;

const GOAL: Goal = Goal { gamma: 0.4, delta: 0.2 };
const SMALL: usize = 7;
const LARGE: usize = 24;

/// Whether a bound fails to hold. One that is no number is a fault, which no rate allows for.
fn is_false(bound: f64, true_error: f64) -> bool {
    assert!(bound.is_finite() && true_error.is_finite(), "the bound is {bound}, and the true error {true_error}");
    true_error > bound + 1e-12
}

#[test]
#[should_panic = "the bound is NaN"]
fn a_bound_that_is_no_number_does_not_count_as_sound() {
    is_false(f64::NAN, 0.0);
}

/// The runs that certified, and those whose true error was above their bound.
fn certified_and_false(
    width: usize,
    runs: u64,
    budget: usize,
    function: impl Fn(&Config, u64) -> Option<f64> + Sync,
) -> (u64, u64) {
    let space = space(width);
    let configs = space.domain.list_or_sample(8192, &mut stream(0, "truth", 0));
    let run = |seed| {
        let findings =
            Session { seed, budget, ..Session::new(&space, &mut Program(|config: &Config| function(config, seed))) }
                .certify(GOAL)
                .unwrap();
        let (fitted, certificate) = (&findings.metrics[0], findings.metrics[0].certificate.unwrap());
        let covered = |config: &Config| function(config, seed).filter(|_| findings.why_uncovered(config).is_none());
        (u64::from(certificate.certified), u64::from(is_false(certificate.bound, distance(fitted, &configs, covered))))
    };
    (0..runs).into_par_iter().map(run).reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1))
}

#[test]
fn smooth_and_noisy_functions_certify_and_never_falsely() {
    for width in [SMALL, LARGE] {
        assert_eq!(certified_and_false(width, 20, 100, |config, _| Some(smooth(config))), (20, 0));
        assert_eq!(
            certified_and_false(width, 20, 150, |config, seed| Some(
                smooth(config) * (1.0 + 0.4 * scramble(config, seed))
            )),
            (20, 0)
        );
    }
}

#[test]
fn a_parity_is_learned_or_left_uncertified() {
    let parity = |size: usize| {
        move |config: &Config, _| Some(1.0 + (config.ones().filter(|&option| option < size).count() % 2) as f64)
    };
    assert_eq!(certified_and_false(SMALL, 20, 128, parity(SMALL)), (20, 0));
    assert_eq!(certified_and_false(LARGE, 20, 80, parity(LARGE)), (0, 0));
    let (certified, wrong) = certified_and_false(LARGE, 20, 120, parity(2));
    assert!(certified >= 15 && wrong == 0, "{certified} certified, {wrong} wrong");
}

/// The hardest case: a model that has seen none of the slow configurations is wrong by just over γ.
#[test]
fn a_hidden_slow_share_fools_the_bound_no_more_often_than_delta() {
    const RUNS: u64 = 300;
    for width in [SMALL, 10, LARGE] {
        // A multiplier that is odd permutes the configurations, so the share is exact.
        let rank = |config: &Config, seed: u64| {
            (config.ones().map(|option| 1 << option).sum::<u64>() + seed * 977).wrapping_mul(2_654_435_761)
                % (1 << width)
        };
        let slow = |config: &Config, seed| {
            Some(smooth(config) + if (rank(config, seed) as f64) < 0.108 * f64::from(1 << width) { 1e6 } else { 0.0 })
        };
        let (certified, wrong) = certified_and_false(width, RUNS, 45, slow);
        assert!(certified > 0, "nothing was put to the test with {width} options");
        assert!(wrong as f64 <= GOAL.delta * RUNS as f64, "{wrong} of {RUNS} were false with {width} options");
    }
}

/// With the slow share kept out of the warm-up, only the stakes stand between the study and a false certificate.
#[test]
fn the_stakes_alone_hold_the_rate_to_delta() {
    const RUNS: u64 = 400;
    let space = space(12);
    let run = |seed: u64| {
        let mut calls = 0;
        let mut oracle = Lookup::new("cost", |config| {
            calls += 1;
            smooth(config) + if calls > 14 && scramble(config, seed) < 0.102 { 1e6 } else { 0.0 }
        });
        let findings = Session { seed, budget: 45, ..Session::new(&space, &mut oracle) }.certify(GOAL).unwrap();
        findings.is_complete() && findings.metrics[0].range().1 < 1e6
    };
    let wrong = (0..RUNS).into_par_iter().filter(|&seed| run(seed)).count();
    assert!((20..=80).contains(&wrong), "{wrong} of {RUNS}: the bound should be sound, and near to tight");
}

#[test]
fn failures_leave_the_bound_sound() {
    let flaky = |config: &Config, seed| {
        (scramble(config, seed + 1000) > 0.4 && !config.meets(&[(0, true), (1, true)]))
            .then(|| smooth(config) + scramble(config, seed))
    };
    for width in [SMALL, LARGE] {
        let (certified, wrong) = certified_and_false(width, 20, 250, flaky);
        assert!(certified >= 18 && wrong == 0, "{certified} certified, {wrong} wrong");
    }
}

#[test]
fn the_papers_algorithm_is_certified_only_within_its_bound() {
    let space = space(14);
    let configs = space.domain.list(usize::MAX).unwrap();
    for seed in 0..5 {
        let mut oracle = Lookup::new("cost", smooth);
        let findings = Session { seed, budget: usize::MAX, ..Session::new(&space, &mut oracle) }
            .follow_paper(Paper::default(), GOAL)
            .unwrap();
        let certificate = findings.metrics[0].certificate.unwrap();
        // m1 = 32 / 0.3² · (15 ln 2 + ln(1 / δ₁)) and m2 = 4.5 / 0.3² · ln(2 / δ₁), with δ₁ = 1 − √0.8.
        assert_eq!(findings.samples, Some(4497 + 148));
        assert!(
            certificate.certified
                && distance(&findings.metrics[0], &configs, |config| Some(smooth(config))) <= certificate.bound
        );
    }
}

#[test]
fn noise_and_drift_blame_no_feature() {
    let space = space(12);
    let run = |seed: u64| {
        let (mut random, mut slowness) = (stream(seed, "noise", 0), 1.0);
        let mut oracle = Program(|_: &Config| {
            slowness += 0.001;
            Some(slowness * (100.0 + 20.0 * random.random::<f64>()) * if random.random_bool(0.02) { 10.0 } else { 1.0 })
        });
        let findings = Session { seed, ..Session::new(&space, &mut oracle) }.certify(Goal::default()).unwrap();
        assert!(findings.is_complete() && findings.measured < 200, "seed {seed} took {}", findings.measured);
        findings.metrics[0].effects_with(Verdict::Negligible).count() == space.width()
            && findings.metrics[0].effects.len() == space.width()
    };
    assert_eq!((0..20).into_par_iter().filter(|&seed| run(seed)).count(), 20);
}
