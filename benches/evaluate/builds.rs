//! Measurements to a certificate.

use crate::systems::{ALL, System};
use crate::{geometric_mean, header};
use cargo_fourier::internals::{mean, median, min_max};
use cargo_fourier::{Goal, Paper};
use rayon::prelude::*;
use std::path::Path;
use std::time::Instant;

const SEEDS: u64 = 10;
const GAMMAS: [f64; 3] = [0.2, 0.15, 0.1];
type Hybrid = (&'static str, [&'static str; 2], [f64; 3], [f64; 3]);
/// The paper's hybrids, with the samples and the mean errors of its Table IV.
const TABLE_IV: [Hybrid; 4] = [
    ("A", ["apache", "x264"], [24236.0, 43307.0, 97440.0], [0.083, 0.081, 0.074]),
    ("B", ["llvm", "x264"], [26332.0, 46812.0, 105326.0], [0.035, 0.026, 0.0068]),
    ("C", ["x264", "x264"], [29289.0, 52070.0, 117156.0], [0.084, 0.084, 0.080]),
    ("D", ["llvm", "llvm"], [23375.0, 41555.0, 93497.0], [0.074, 0.034, 0.024]),
];

/// The median count, and the largest true error.
fn to_certify(system: &System, goal: Goal) -> (f64, f64) {
    let run = |seed| {
        let findings = system.study(seed, 1000, |session| session.certify(goal));
        // A median would hide a few studies that never certify.
        assert!(findings.is_complete(), "seed {seed} is not certified");
        let (error, certificate) = (system.distance(&findings.metrics[0], 1 << 16), findings.metrics[0].certificate);
        if error > certificate.expect("one was sought").bound {
            println!("| The bound of seed {seed} in the next row is false |");
        }
        (findings.measured as f64, error)
    };
    let (counts, errors): (Vec<f64>, Vec<f64>) = (0..SEEDS).into_par_iter().map(run).unzip();
    (median(counts), min_max(errors).1)
}

pub fn certify(data: &Path) {
    header("System | Configurations | Fewest possible | Measurements | Ratio | Largest true error");
    for name in ALL {
        let (system, goal) = (System::load(data, name), Goal::default());
        let ((count, error), (fewest, _)) = (to_certify(&system, goal), goal.expected(system.space.domain.count(), 0));
        println!(
            "| {name} | {} | {fewest} | {count} | {:.2} | {error:.4} |",
            system.space.domain.size(),
            count / fewest as f64
        );
    }
}

fn each_row(data: &Path, mut print: impl FnMut(&str, &System, Goal, f64, f64)) {
    for (name, parts, samples, errors) in TABLE_IV {
        let system = System::hybrid(&System::load(data, parts[0]), &System::load(data, parts[1]));
        (0..3).for_each(|row| print(name, &system, Goal { gamma: GAMMAS[row], delta: 0.2 }, samples[row], errors[row]));
    }
}

pub fn hybrids(data: &Path) {
    header("System | γ | Table IV | Measurements | Times fewer | Largest true error");
    let mut ratios = Vec::new();
    each_row(data, |name, system, goal, samples, _| {
        let (count, error) = to_certify(system, goal);
        ratios.push(samples / count);
        println!("| {name} | {} | {samples} | {count} | {:.0} | {error:.4} |", goal.gamma, samples / count);
    });
    println!("\nGeometric mean: {:.0} times fewer. Least: {:.0}.", geometric_mean(ratios.clone()), min_max(ratios).0);
}

pub fn paper(data: &Path) {
    header(
        "System | γ | Table IV samples | Samples | Difference | Table IV error | Mean error | Largest error | Seconds",
    );
    each_row(data, |name, system, goal, samples, error| {
        let run = |seed| {
            let started = Instant::now();
            let findings = system
                .study(seed, usize::MAX, |session| session.follow_paper(Paper { inc: 1.2, ..Paper::default() }, goal));
            let seconds = started.elapsed().as_secs_f64();
            [
                findings.samples.unwrap_or(findings.measured) as f64,
                system.distance(&findings.metrics[0], usize::MAX),
                seconds,
            ]
        };
        let runs: Vec<[f64; 3]> = (0..SEEDS).map(run).collect();
        let of = |figure: usize| runs.iter().map(move |run| run[figure]);
        let (count, difference) = (median(of(0)), 100.0 * (median(of(0)) / samples - 1.0));
        println!(
            "| {name} | {} | {samples} | {count} | {difference:+.1}% | {error} | {:.4} | {:.4} | {:.2} |",
            goal.gamma,
            mean(of(1)),
            min_max(of(1)).1,
            median(of(2))
        );
    });
}
