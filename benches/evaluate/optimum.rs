//! How often a search ends within 1% of the true optimum.

use crate::systems::{ALL, System};
use crate::{header, peers};
use cargo_fourier::Question;
use cargo_fourier::internals::{mean, min_by_score, min_max, stream};
use itertools::Itertools;
use rayon::prelude::*;
use std::path::Path;

const SEEDS: u64 = 20;
const BUDGETS: [usize; 2] = [20, 40];

/// FLASH (Nair, Yu, Menzies, Siegmund and Apel): random rows for half of the budget, then CART's favourite each time.
fn flash(system: &System, seed: u64, budget: usize) -> f64 {
    let shuffled =
        rand::seq::index::sample(&mut stream(seed, "flash", 0), system.configs.len(), system.configs.len()).into_vec();
    let mut rows = shuffled[..budget / 2].to_vec();
    while rows.len() < budget {
        let predicted = peers::cart(system, &rows, &system.configs);
        rows.extend(min_by_score(shuffled.iter().filter(|row| !rows.contains(row)), |&&row| predicted[row]));
    }
    min_max(rows.iter().map(|&row| system.values[row])).0
}

/// The best value for each budget and seed, from `tpe.py`. `PYTHON` names an interpreter that has Optuna.
fn tpe(table: &Path) -> Option<Vec<Vec<f64>>> {
    let python = std::env::var_os("PYTHON").unwrap_or_else(|| "python3".into());
    let numbers = [SEEDS as usize].into_iter().chain(BUDGETS).map(|number| number.to_string().into());
    let arguments =
        [concat!(env!("CARGO_MANIFEST_DIR"), "/benches/evaluate/tpe.py").into(), table.as_os_str().to_owned()];
    serde_json::from_str(&duct::cmd(python, arguments.into_iter().chain(numbers)).read().ok()?).ok()
}

pub fn best(data: &Path) {
    header("System | `best`, 20 | FLASH, 20 | FLASH, 40 | TPE, 20 | TPE, 40");
    let print = |name: &str, rates: &[f64]| {
        println!(
            "| {name} | {} |",
            rates.iter().map(|rate| if rate.is_nan() { "not run".into() } else { format!("{rate:.0}%") }).format(" | ")
        )
    };
    let rates_of = |name: &str| {
        let system = System::load(data, name);
        let optimum = min_max(system.values.iter().copied()).0;
        let rate = |found: Vec<f64>| 100.0 * mean(found.into_iter().map(|value| f64::from(value <= 1.01 * optimum)));
        let over_seeds = |search: &(dyn Fn(u64) -> f64 + Sync)| rate((0..SEEDS).into_par_iter().map(search).collect());
        let ours = over_seeds(&|seed| {
            system.study(seed, BUDGETS[0], |session| session.best(&Question::default())).winner.expect("a winner").value
        });

        let flash = BUDGETS.map(|budget| over_seeds(&|seed| flash(&system, seed, budget)));
        let tpe = tpe(&data.join(format!("systems/{name}.csv"))).unwrap_or_else(|| vec![vec![]; BUDGETS.len()]);
        [ours].into_iter().chain(flash).chain(tpe.into_iter().map(rate)).collect_vec()
    };
    let all =
        ALL.into_iter().map(|name| (name, rates_of(name))).inspect(|(name, rates)| print(name, rates)).collect_vec();
    print("All", &(0..5).map(|column| mean(all.iter().map(|(_, rates)| rates[column]))).collect_vec());
}
