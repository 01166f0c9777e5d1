//! The evaluation on public data: `cargo bench --bench evaluate -- DATA [SECTION...]`. It prints Markdown tables.

mod accuracy;
mod builds;
mod effects;
mod gate;
mod optimum;
mod peers;
mod scale;
mod speed;
mod systems;

use std::path::Path;

type Section = (&'static str, fn(&Path));

const SECTIONS: &[Section] = &[
    // First, since a child's peak memory includes what this program holds when it starts it.
    ("scale", scale::commands),
    ("certify", builds::certify),
    ("hybrids", builds::hybrids),
    ("paper", builds::paper),
    ("splits", accuracy::splits),
    ("chosen", accuracy::chosen),
    ("held-out", accuracy::held_out),
    ("effects", effects::intervals),
    ("spectrum", accuracy::spectrum),
    ("best", optimum::best),
    ("gate", gate::releases),
    ("counts", speed::counts),
    ("speed", speed::studies),
];

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let known = |name: &String| SECTIONS.iter().any(|(other, _)| other == name);
    let Some((data, wanted)) = arguments.split_first().filter(|(_, wanted)| wanted.iter().all(known)) else {
        let names: Vec<&str> = SECTIONS.iter().map(|(name, _)| *name).collect();
        eprintln!("usage: cargo bench --bench evaluate -- DATA [{}]...", names.join("|"));
        std::process::exit(2);
    };
    for (name, run) in SECTIONS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|other| other == name))
    {
        println!("\n## {name}\n");
        run(Path::new(data));
    }
}

/// Prints a table's header, whose titles are separated by `|`.
fn header(titles: &str) {
    println!("| {titles} |\n|{}", "---|".repeat(titles.split('|').count()));
}

fn geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    cargo_fourier::internals::mean(values.into_iter().map(f64::ln)).exp()
}
