//! Our own time: counting feature models, and whole studies of a function that costs nothing.

use crate::header;
use cargo_fourier::internals::{Selection, Sheet, Table, dimacs, fit};
use cargo_fourier::{Config, Definition, Goal, Lookup, Session};
use std::path::Path;
use std::time::Instant;

pub fn counts(data: &Path) {
    header("Model | Options | Count | Seconds");
    let known = Sheet::read(&data.join("feature-models/counts.csv")).expect("the counts");
    for row in 0..known.lines.len() {
        let [name, count] = [0, 1].map(|column| known.columns[column].text(row));
        let text = std::fs::read_to_string(data.join(format!("feature-models/{name}.dimacs"))).expect("the model");
        let started = Instant::now();
        let (options, verdict) = match dimacs::parse(&text).and_then(|definition| definition.build()) {
            Ok(space) => {
                assert_eq!(space.domain.size().to_string(), count, "{name}");
                (space.width().to_string(), "equals Ganak's")
            }
            Err(_) => ("-".into(), "refused"),
        };
        println!("| {name} | {options} | {verdict} | {:.2} |", started.elapsed().as_secs_f64());
    }
}

/// Effects that shrink from one option to the next, with an interaction for every third.
fn cost(config: &Config) -> f64 {
    let effect = |option: usize| {
        (0.3 + if option % 3 == 1 && config.has(option - 1) { -0.5 } else { 0.0 }) / (1.0 + option as f64 / 4.0)
    };
    config.ones().map(effect).sum::<f64>().exp()
}

pub fn studies(data: &Path) {
    header("Job | Options | Measurements | Seconds | Peak MB so far");
    let row = |job: &str, options: usize, run: &mut dyn FnMut() -> usize| {
        let started = Instant::now();
        let measured = run();
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<u64>().ok());
        println!(
            "| {job} | {options} | {measured} | {:.2} | {} |",
            started.elapsed().as_secs_f64(),
            peak.map_or("-".into(), |kb| (kb / 1000).to_string())
        );
    };
    // Each γ takes about the whole budget, so that the last proof is paid for too.
    for (options, budget, gamma) in [(30, 200, 0.07), (200, 500, 0.03)] {
        let space = Definition::of((0..options).map(|option| format!("f{option}"))).build().expect("a space");
        for certify in [true, false] {
            row(if certify { "certify" } else { "--budget" }, options, &mut || {
                let mut oracle = Lookup::new("cost", cost);
                let mut session = Session { budget, ..Session::new(&space, &mut oracle) };
                if certify { session.certify(Goal { gamma, delta: 0.05 }) } else { session.explore() }
                    .expect("the study runs")
                    .measured
            });
        }
    }
    row("fit llvm16", 16, &mut || {
        Table::read(&data.join("systems/llvm16.csv"), &Selection::default())
            .and_then(|table| fit(&table, &Default::default()))
            .expect("it fits")
            .measured
    });
}
