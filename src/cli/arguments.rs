//! The commands, and reading them from the words that were typed.

use super::output::Output;
use super::settings::Settings;
use super::{best, check, predict, saved, shard, study};
use crate::error::{Result, unknown};
use crate::oracle::cargo::project::CargoFlags;
use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use itertools::Itertools;
use std::ffi::OsString;

const EXAMPLES: &str = "\
Examples:
  cargo fourier --bench sort                    What does each feature cost?
  cargo fourier --bench sort --budget 30        A quick estimate, with no guarantee
  cargo fourier --lib --metric size --metric build-time
  cargo fourier best --bench sort --require checked
  cargo fourier check --bench sort --base origin/main

Exit codes: 0 done, 1 regression, 2 bad input, 3 limit reached, 4 nothing measurable, 130 interrupted";

const COMPLETIONS: &str = "\
To install:
  cargo fourier completions bash > ~/.local/share/bash-completion/completions/cargo-fourier
  cargo fourier completions zsh > ~/.zfunc/_cargo-fourier      (a folder in $fpath)
  cargo fourier completions fish > ~/.config/fish/completions/cargo-fourier.fish

The script completes `cargo-fourier`. Cargo's own completions pass `cargo fourier` on to it in zsh, and in bash with
bash-completion 2.12 or later.";

/// Learns what each Cargo feature costs from about a hundred builds, with a proven error bound
#[derive(Parser)]
#[command(name = "cargo-fourier", bin_name = "cargo fourier", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub study: study::StudyArgs,
    #[command(flatten)]
    pub output: Output,
    /// What was typed after the program's name, with the command first.
    #[arg(skip)]
    pub words: Vec<String>,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the options, the rules, the exact count and the builds to expect; builds nothing
    Space {
        /// Also show this many uniform samples
        #[arg(long, value_name = "K", default_value_t = 0)]
        sample: usize,
        #[command(flatten)]
        settings: Box<Settings>,
    },
    /// Find the best feature set, and confirm it by measuring
    Best(Box<best::BestArgs>),
    /// Fail if some feature combination got worse since another revision
    Check(Box<check::CheckArgs>),
    /// Join the results of shards
    Merge(shard::MergeArgs),
    /// Make a model of measurements that already exist, with an estimated error
    Fit(study::FitArgs),
    /// Predict a feature set, or each row of a table
    Predict(predict::PredictArgs),
    /// Report on a saved model again, without measuring
    Report(saved::ReportArgs),
    /// Remove our builds, and keep the measurements
    Clean(CargoFlags),
    /// Print a shell's completion script
    #[command(after_help = COMPLETIONS)]
    Completions { shell: Shell },
}

impl Cli {
    /// Exits by itself for `--help`, and for what clap has the words for.
    pub fn read(mut arguments: Vec<OsString>) -> Result<Cli> {
        if arguments.get(1).is_some_and(|first| first == "fourier") {
            arguments.remove(1);
        }
        let mut error = match Cli::try_parse_from(&arguments) {
            Ok(cli) => {
                let words = arguments.iter().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
                return Ok(Cli { words, ..cli });
            }
            Err(error) => error,
        };
        let commands = Cli::command().get_subcommands().map(|command| command.get_name().to_owned()).collect_vec();
        let is_command = |word: &OsString| commands.iter().any(|command| *word == **command);
        let stray = error
            .get(ContextKind::InvalidArg)
            .filter(|_| error.kind() == ErrorKind::UnknownArgument)
            .map(ToString::to_string);
        if let Some(word) = stray.filter(|word| !word.starts_with('-') && !is_command(&arguments[1])) {
            // Flags may stand before the command.
            let Some(place) =
                arguments.iter().rposition(|other| *other == *word).filter(|&place| is_command(&arguments[place]))
            else {
                return Err(unknown("command", &word, commands));
            };
            arguments[1..=place].rotate_right(1);
            return Cli::read(arguments);
        }
        // clap would advise passing an unknown flag on to the benchmark.
        error.remove(ContextKind::Suggested);
        error.exit()
    }

    pub fn completions(shell: Shell) -> String {
        // clap's bash script cannot find the commands of a program with a hyphen in its name.
        let name = if shell == Shell::Bash { "cargo_fourier" } else { "cargo-fourier" };
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command().name(name), name, &mut script);
        String::from_utf8_lossy(&script).replace(" cargo_fourier\n", " cargo-fourier\n")
    }
}
