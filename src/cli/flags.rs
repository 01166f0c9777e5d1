//! The flags that stand for [`Settings`].

use crate::job::ShardId;
use crate::metric::Kind;
use crate::settings::{
    CargoSettings, EffortSettings, ExtraOptions, GateSettings, MetricSettings, Rules, Settings, SubjectSettings,
};
use itertools::Itertools;
use std::num::NonZeroUsize;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct SettingFlags {
    #[command(flatten)]
    subject: SubjectFlags,
    #[command(flatten)]
    metrics: MetricFlags,
    #[command(flatten)]
    effort: EffortFlags,
    #[command(flatten)]
    rules: RuleFlags,
    #[command(flatten)]
    extras: ExtraFlags,
    #[command(flatten)]
    cargo: CargoFlags,
}

impl From<SettingFlags> for Settings {
    fn from(flags: SettingFlags) -> Settings {
        Settings {
            subject: flags.subject.into(),
            metrics: flags.metrics.into(),
            effort: flags.effort.into(),
            rules: flags.rules.into(),
            extras: flags.extras.into(),
            cargo: flags.cargo.into(),
            gate: GateSettings::default(),
        }
    }
}

/// Converts between two structs with the same fields. It does not compile if either has one more.
macro_rules! same_fields {
    ($flags:ident => $settings:ident: $($field:ident),*) => {
        impl From<$flags> for $settings {
            fn from($flags { $($field),* }: $flags) -> $settings {
                $settings { $($field),* }
            }
        }
    };
}

same_fields!(SubjectFlags => SubjectSettings: bench, bin, example, lib, command, setup, table, dimacs, args);
same_fields!(MetricFlags => MetricSettings: metric, higher_is_better, filter, ignore, r#where);
same_fields!(EffortFlags => EffortSettings: gamma, delta, budget, time_limit, timeout, max_disk, seed, out);
same_fields!(GateFlags => GateSettings: threshold, share, accept);
same_fields!(RuleFlags => Rules: features, include_features, exclude_features, group_features,
    mutually_exclusive_features, at_least_one_of, constraint);
same_fields!(ExtraFlags => ExtraOptions: optional_deps, dep_features, vary);
same_fields!(CargoFlags => CargoSettings: manifest_path, package, profile, target, target_dir, jobs, locked, offline);

#[derive(clap::Args)]
#[command(next_help_heading = "What to measure")]
pub struct SubjectFlags {
    /// A bench target [default: the only one]
    #[arg(long, value_name = "NAME", group = "subject")]
    bench: Option<String>,
    /// A bin target
    #[arg(long, value_name = "NAME", group = "subject")]
    bin: Option<String>,
    /// An example target
    #[arg(long, value_name = "NAME", group = "subject")]
    example: Option<String>,
    /// The library, for its size or build time
    #[arg(long, group = "subject")]
    lib: bool,
    /// A shell command, which gets FOURIER_FEATURES=a,b and has {features} replaced
    #[arg(long, value_name = "CMD", group = "subject")]
    command: Option<String>,
    /// A shell command that runs untimed before --command whenever the configuration changes
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Recorded measurements: the rows are the valid configurations
    #[arg(long, value_name = "FILE.csv", group = "subject")]
    table: Option<PathBuf>,
    /// A feature model in place of a manifest, with --command or `space`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["bench", "bin", "example", "lib", "table"])]
    dimacs: Option<PathBuf>,
    /// Arguments for the bench, bin or example
    #[arg(last = true, value_name = "ARGS")]
    args: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Metrics")]
pub struct MetricFlags {
    #[arg(long, value_name = "NAME", help = metric_help())]
    metric: Vec<String>,
    /// Larger values are the better ones: of this metric, or with no name, of all that are not a time or built in; repeatable
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "*")]
    higher_is_better: Vec<String>,
    /// Only the benchmarks whose names match
    #[arg(long, value_name = "REGEX")]
    filter: Option<String>,
    /// A table's column that is no option
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    /// Only a table's rows with this value
    #[arg(long, value_name = "COLUMN=VALUE")]
    r#where: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "How far to go")]
pub struct EffortFlags {
    /// The error bound to prove; 0.15 is a typical error of 19% of the spread [default: 0.15]
    #[arg(long, allow_negative_numbers = true, value_parser = fraction)]
    gamma: Option<f64>,
    /// The chance that a guarantee may fail [default: 0.05]
    #[arg(long, allow_negative_numbers = true, value_parser = fraction)]
    delta: Option<f64>,
    /// At most this many configurations. Without --gamma, they go to the most accurate model [default: 1000]
    #[arg(long, value_name = "N", value_parser = whole_number)]
    budget: Option<NonZeroUsize>,
    /// For the whole study, such as 30m
    #[arg(long, value_name = "TIME")]
    time_limit: Option<String>,
    /// For one run [default: 100 times the first run, and at least 30s]
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// The most disk that builds keep between batches [default: 4GB]
    #[arg(long, value_name = "SIZE")]
    max_disk: Option<String>,
    /// The same seed and the same values give the same draws and the same model
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The folder for measurements and model.json [default: under fourier.out]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The gate")]
pub struct GateFlags {
    /// How much worse counts as a regression: 10%, or METRIC=5% for one metric; repeatable [default: 10%, and build-time=25%]
    #[arg(long, value_name = "[METRIC=]PERCENT", allow_hyphen_values = true)]
    threshold: Vec<String>,
    /// A pass shows that fewer than this share of configurations regressed [default: 5%]
    #[arg(long, value_name = "PERCENT")]
    share: Option<String>,
    /// An intended slowdown, by its condition, such as 'checked & !simd'; repeatable
    #[arg(long, value_name = "EXPR")]
    accept: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Which features vary")]
pub struct RuleFlags {
    /// Features that are always on
    #[arg(short = 'F', long, value_name = "FEATURES")]
    features: Vec<String>,
    /// Vary only these; DEP/FEATURE names a feature of a direct dependency
    #[arg(long, value_name = "FEATURES")]
    include_features: Vec<String>,
    /// Do not vary these; they are on only where another feature turns them on
    #[arg(long, visible_alias = "skip", value_name = "FEATURES")]
    exclude_features: Vec<String>,
    /// Features that go on and off together
    #[arg(long, value_name = "FEATURES")]
    group_features: Vec<String>,
    /// Features of which at most one is on
    #[arg(long, value_name = "FEATURES")]
    mutually_exclusive_features: Vec<String>,
    /// Features of which at least one is on
    #[arg(long, value_name = "FEATURES")]
    at_least_one_of: Vec<String>,
    /// Any rule, such as 'simd -> (std & !tiny)'
    #[arg(long, value_name = "EXPR")]
    constraint: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Which features vary")]
pub struct ExtraFlags {
    /// Also vary optional dependencies: all of them, or those named
    #[arg(long, value_name = "DEPS", num_args = 0..=1, default_missing_value = "*")]
    optional_deps: Vec<String>,
    /// Also vary every feature of these direct dependencies
    #[arg(long, value_name = "DEPS")]
    dep_features: Vec<String>,
    /// Vary a setting, such as opt-level=3,2,s; also lto, codegen-units, panic, target-cpu. The first value is the default
    #[arg(long, value_name = "SETTING=VALUES")]
    vary: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cargo")]
pub struct CargoFlags {
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// The package to study
    #[arg(short, long, value_name = "SPEC")]
    package: Option<String>,
    /// The profile to build with [default: bench for benches, else release]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Build for this target triple
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Builds go under DIRECTORY/fourier
    #[arg(long, value_name = "DIRECTORY")]
    target_dir: Option<PathBuf>,
    /// Parallel jobs over all builds [default: the number of CPUs]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    jobs: Option<isize>,
    /// Fail if Cargo.lock would change
    #[arg(long)]
    locked: bool,
    /// Run without the network
    #[arg(long)]
    offline: bool,
}

fn metric_help() -> String {
    let built_in = Kind::built_in().map(|kind| kind.name()).format(", ");
    format!("{built_in}, a reported name, or a table's column; repeatable")
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().map_err(|_| "expected a number between 0 and 1, such as 0.1")
}

fn whole_number(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected a whole number from 1")
}

#[derive(clap::Args)]
#[command(next_help_heading = "Many machines")]
pub struct ShardFlag {
    /// Measure only share M of N of the first --budget draws, for `merge`
    #[arg(long, value_name = "M/N")]
    pub shard: Option<ShardId>,
}
