//! The gate on consecutive releases of real systems.

use crate::header;
use cargo_fourier::internals::{Gate, GateQuestion, Selection, Sheet, Table, mean};
use cargo_fourier::{GateVerdict, HigherIsBetter, Policy};
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::HashMap;
use std::path::Path;

const SEEDS: u64 = 20;

struct Step {
    /// The share of configurations that got more than 10% slower.
    share: f64,
    /// For each seed: whether the gate failed, and how many configurations it compared.
    runs: Vec<(bool, usize)>,
}

fn step(tables: [&Table; 2], higher_is_better: bool) -> Step {
    let [base, new] = tables.map(|table| {
        table.data(0).into_iter().map(|(config, value)| (table.space.names(&config), value)).collect::<HashMap<_, _>>()
    });
    let ratios = base.iter().filter_map(|(names, base)| Some(new.get(names)? / base));
    let share = mean(ratios.map(|ratio| f64::from(if higher_is_better { 1.0 / ratio } else { ratio } > 1.1 + 1e-12)));
    assert!(share.is_finite(), "two releases have no row in common");
    let run = |seed| {
        let [mut base, mut new] = tables.map(Table::clone);
        let higher_is_better = HigherIsBetter { all_others: higher_is_better, names: vec![] };
        let question = GateQuestion::new(&tables[0].space, Policy { higher_is_better, ..Policy::default() }, seed);
        let gate = Gate::in_memory(tables.map(|table| &table.space), [&mut base, &mut new], question);
        let outcome = gate.judge().expect("the gate runs");
        assert_ne!(outcome.verdict, GateVerdict::Inconclusive);
        (outcome.verdict == GateVerdict::Regressed, outcome.comparisons.len())
    };
    Step { share, runs: (0..SEEDS).into_par_iter().map(run).collect() }
}

pub fn releases(data: &Path) {
    let mut steps = Vec::new();
    for name in ["brotli", "hsqldb", "lrzip", "openvpn"] {
        let sheet = Sheet::read(&data.join(format!("releases/{name}.csv"))).expect("the releases");
        let release = |revision: &String| {
            Table::from_sheet(
                &sheet,
                &Selection { row_filters: vec![format!("revision={revision}")], ..Selection::default() },
            )
            .expect("a release")
        };
        let tables = sheet.column("revision").expect("revisions").texts.iter().map(release).collect_vec();
        steps.extend(tables.iter().array_windows().map(|tables| step(tables, name == "openvpn")));
    }
    header("Configurations more than 10% slower | Releases | The gate fails | One configuration would | Most compared");
    let classes = [
        ("at least 5%", 0.05..2.0),
        ("at least 1%", 0.01..2.0),
        ("1% to 5%", 0.01..0.05),
        ("some, under 1%", 1e-9..0.01),
        ("none", 0.0..1e-9),
    ];
    for (label, range) in classes {
        let class = steps.iter().filter(|step| range.contains(&step.share)).collect_vec();
        let runs = || class.iter().flat_map(|step| &step.runs);
        let (fails, single) =
            (100.0 * mean(runs().map(|run| f64::from(run.0))), 100.0 * mean(class.iter().map(|step| step.share)));
        println!(
            "| {label} | {} | {fails:.1}% | {single:.1}% | {} |",
            class.len(),
            runs().map(|run| run.1).max().unwrap_or(0)
        );
    }
}
