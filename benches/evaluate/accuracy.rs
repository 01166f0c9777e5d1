//! Prediction error for a given number of measurements.

use crate::peers::{self, Peer};
use crate::systems::{ALL, System};
use crate::{geometric_mean, header};
use cargo_fourier::Config;
use cargo_fourier::internals::{Effort, Learner, Sheet, mean, stream, walsh};
use itertools::Itertools;
use rayon::prelude::*;
use std::path::Path;

const LEARNERS: [Peer; 4] = [ours, peers::cart, peers::forest, peers::stepwise];

/// The model that `fit` saves.
fn ours(system: &System, rows: &[usize], configs: &[Config]) -> Vec<f64> {
    let data = rows
        .iter()
        .map(|&row| (system.configs[row].clone(), system.values[row]))
        .sorted_by(|a, b| a.0.cmp(&b.0))
        .collect_vec();
    Learner::new(system.space.width()).fit(&data, Effort::Thorough).extrapolating().predict(configs)
}

fn error(system: &System, splits: &[Vec<usize>], learner: Peer) -> f64 {
    mean(
        splits
            .par_iter()
            .map(|rows| system.relative_error(rows, |configs| learner(system, rows, configs)))
            .collect::<Vec<f64>>(),
    )
}

fn error_when_choosing(system: &System, budget: usize, seeds: u64) -> f64 {
    let run = |seed| {
        let fitted = system.study(seed, budget, |session| session.explore()).metrics.remove(0);
        system.relative_error(&fitted.data.iter().map(|(config, _)| system.row(config)).collect_vec(), |configs| {
            fitted.predict(configs)
        })
    };
    mean((0..seeds).into_par_iter().map(run).collect::<Vec<f64>>())
}

/// Prints a row for each published record, with the errors that `errors` gives, ours first.
fn against_records(data: &Path, errors: impl Fn(&str, &System, usize) -> Vec<f64>) {
    let records = Sheet::read(&data.join("records.csv")).expect("the records");
    let mut ratios = Vec::new();
    for row in 0..records.lines.len() {
        let [name, size, record] = [0, 1, 2].map(|column| records.columns[column].text(row));
        let errors = errors(name, &System::load(data, name), size.parse().expect("a size"));
        let ratio = record.parse::<f64>().expect("a record") / errors[0];
        ratios.push(ratio);
        println!("| {name} | {size} | {record} | {ratio:.2} | {:.2} |", errors.iter().format(" | "));
    }
    println!("\nGeometric mean: {:.2} times lower than the records.", geometric_mean(ratios));
}

pub fn splits(data: &Path) {
    header("System | Rows | Record | Times lower | Ours | CART | Random forest | Stepwise");
    against_records(data, |name, system, size| {
        let text = std::fs::read_to_string(data.join(format!("splits/{name}.txt"))).expect("the splits");
        let splits =
            text.lines().map(|line| line.split_whitespace().map(|row| row.parse().expect("a row")).collect_vec());
        let splits = splits.filter(|rows| rows.len() == size).collect_vec();
        LEARNERS.iter().map(|&learner| error(system, &splits, learner)).collect()
    });
}

pub fn chosen(data: &Path) {
    header("System | Rows | Record | Times lower | Ours");
    against_records(data, |_, system, size| vec![error_when_choosing(system, size, 10)]);
}

pub fn held_out(data: &Path) {
    const ROWS: usize = 100;
    header("System | Ours | CART | Random forest | Stepwise | Ours, choosing | Pairwise rows | Stepwise on those");
    for name in ALL {
        let system = System::load(data, name);
        let split =
            |seed| rand::seq::index::sample(&mut stream(seed, "split", 0), system.configs.len(), ROWS).into_vec();
        let errors = LEARNERS.map(|learner| error(&system, &(0..10).map(split).collect_vec(), learner));
        let pairwise = peers::pairwise_rows(&system);
        let (count, stepwise) = (pairwise.len(), error(&system, &[pairwise], peers::stepwise));
        let choosing = error_when_choosing(&system, ROWS, 4);
        println!("| {name} | {:.2} | {choosing:.2} | {count} | {stepwise:.2} |", errors.iter().format(" | "));
    }
}

pub fn spectrum(data: &Path) {
    let system = System::load(data, "llvm16");
    let found = system.study(0, 100, |session| session.explore()).metrics.remove(0).spectrum;
    let mut exact = vec![0.0; system.values.len()];
    let index = |options: &mut dyn Iterator<Item = usize>| options.map(|option| 1 << option).sum::<usize>();
    for (config, value) in system.configs.iter().zip(&system.values) {
        exact[index(&mut config.ones())] =
            (if found.of_logarithm { value.ln() } else { *value } / system.values.len() as f64) as f32;
    }
    walsh::transform(&mut exact);
    println!("Coefficients of the {}.\n", if found.of_logarithm { "logarithm" } else { "value" });
    header("Rank | Options | Found | Exact | Exact rank");
    for (rank, term) in found.terms.iter().take(10).enumerate() {
        let truth = exact[index(&mut term.options.iter().copied())];
        let true_rank = exact[1..].iter().filter(|other| other.abs() >= truth.abs()).count();
        println!(
            "| {} | {} | {:.4} | {truth:.4} | {true_rank} |",
            rank + 1,
            term.options.iter().map(|&option| system.space.label(option)).join(" × "),
            term.value
        );
    }
}
