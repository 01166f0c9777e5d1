//! Every command of the binary at a usual size, and at ten times that in one way after another.

use crate::header;
use cargo_fourier::Config;
use cargo_fourier::internals::stream;
use itertools::Itertools;
use rand::RngExt;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use wait4::Wait4;

#[derive(Clone, Copy)]
struct Size {
    options: usize,
    rows: usize,
    metrics: usize,
    measurements: usize,
}

const USUAL: Size = Size { options: 30, rows: 20_000, metrics: 4, measurements: 100 };
const SIZES: [(&str, Size); 5] = [
    ("Usual", USUAL),
    ("300 options", Size { options: 300, ..USUAL }),
    ("200,000 rows", Size { rows: 200_000, ..USUAL }),
    ("40 metrics", Size { metrics: 40, ..USUAL }),
    ("1,000 measurements", Size { measurements: 1000, ..USUAL }),
];

/// In the order in which one needs another's output. TABLE, METRICS, COUNT, GAMMA and SHARE are filled in.
const COMMANDS: [(&str, &str); 14] = [
    ("`space`", "space --sample COUNT"),
    ("A study", "TABLE --gamma GAMMA --budget COUNT --out study"),
    ("The same again", "TABLE --gamma GAMMA --budget COUNT --out study"),
    ("`--budget`", "TABLE --budget COUNT --out budget"),
    ("`best`", "best TABLE --budget COUNT --out best"),
    ("`check`", "check TABLE --base-table all.csv --share SHARE --out check"),
    ("`--shard`", "TABLE --shard 1/1 --budget COUNT --out shard"),
    ("`merge`", "merge shard --out merged"),
    ("`fit` of the measurements", "fit few.csv METRICS --out few"),
    ("`fit` of all rows", "fit all.csv METRICS --out all"),
    ("`predict --table`", "predict --model few --table all.csv"),
    ("`predict --features`", "predict --model few --features f0"),
    ("`report`", "report --model study --html page.html --csv rows.csv"),
    ("`clean`", "clean"),
];

/// Effects that shrink from one option to the next, with an interaction for every third. Each metric starts elsewhere.
fn cost(config: &Config, options: usize, metric: usize) -> f64 {
    let is_on = |rank: usize| config.has((rank + metric) % options);
    let effect =
        |rank: usize| (0.3 + if rank % 3 == 1 && is_on(rank - 1) { -0.5 } else { 0.0 }) / (1.0 + rank as f64 / 4.0);
    (0..options).filter(|&rank| is_on(rank)).map(effect).sum::<f64>().exp()
}

fn write_inputs(dir: &Path, Size { options, rows, metrics, measurements }: Size) -> std::io::Result<()> {
    let mut random = stream(0, "scale", 0);
    let row = |_| {
        let config = Config::from_fn(options, |_| random.random());
        let costs = (0..metrics).map(|metric| cost(&config, options, metric) * random.random_range(0.99..1.01));
        format!("{},{:.4}\n", (0..options).map(|option| u8::from(config.has(option))).format(","), costs.format(","))
    };
    let names = (0..options).map(|option| format!("f{option}")).chain((0..metrics).map(|metric| format!("m{metric}")));
    let mut all = BufWriter::new(File::create(dir.join("all.csv"))?);
    let mut few = BufWriter::new(File::create(dir.join("few.csv"))?);
    for (number, line) in [format!("{}\n", names.format(","))].into_iter().chain((0..rows).map(row)).enumerate() {
        all.write_all(line.as_bytes())?;
        few.write_all(if number <= measurements { line.as_bytes() } else { &[] })?;
    }
    all.flush().and_then(|()| few.flush())?;
    let features = (0..options).map(|option| match option % 3 {
        0 => format!("f{option} = []\n"),
        _ => format!("f{option} = ['f{}']\n", option / 3),
    });
    let package = "[package]\nname = 'scale'\nedition = '2021'\n[lib]\npath = 'all.csv'\n[workspace]\n[features]\n";
    std::fs::write(dir.join("Cargo.toml"), package.to_owned() + &features.collect::<String>())
}

/// The seconds and the peak memory of one command.
fn run(dir: &Path, size: Size, words: &str) -> String {
    // γ and the share take about the whole budget, so that the last proof is paid for too.
    let words = words
        .replace("TABLE", "--table all.csv METRICS")
        .replace("METRICS", &(0..size.metrics).map(|metric| format!("--metric m{metric}")).join(" "))
        .replace("COUNT", &size.measurements.to_string())
        .replace("GAMMA", &(15.0 / size.measurements as f64).to_string())
        .replace("SHARE", &(3.0 / size.measurements as f64).to_string());
    let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-fourier"));
    command.args(words.split(' ')).arg("--quiet").current_dir(dir).stdout(Stdio::null());
    let started = Instant::now();
    let used = command.spawn().and_then(Wait4::wait4).expect("the binary runs");
    assert!(matches!(used.status.code(), Some(0 | 3)), "`{words}` ended with {}", used.status);
    format!("{:.2} s, {} MB", started.elapsed().as_secs_f64(), used.rusage.maxrss / 1_000_000)
}

pub fn commands(_: &Path) {
    header(&format!("Command | {}", SIZES.iter().map(|(name, _)| name).format(" | ")));
    let folders = SIZES.map(|(_, size)| {
        let folder = tempfile::tempdir().expect("a temporary folder");
        write_inputs(folder.path(), size).expect("the inputs are written");
        (folder, size)
    });
    for (name, words) in COMMANDS {
        println!(
            "| {name} | {} |",
            folders.iter().map(|(folder, size)| run(folder.path(), *size, words)).format(" | ")
        );
    }
}
