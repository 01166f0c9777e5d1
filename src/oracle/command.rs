//! A shell command as the subject.

use super::harness::UsedHarness;
use super::process::{Environment, Invocation};
use super::runner::Runner;
use super::setup::Setup;
use super::{Oracle, RequestedMetrics};
use crate::attempt::{Attempt, Reading};
use crate::error::{Result, refuse};
use crate::metric::{Kind, MetricSource};
use crate::space::{Config, Space};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub struct Command {
    space: Space,
    dir: PathBuf,
    script: String,
    setup: Option<Setup>,
    environment: Environment,
    runner: Runner,
}

/// A script with `{features}` replaced, ready to run.
pub fn for_features(dir: &Path, script: &str, features: &[String]) -> Invocation {
    // Going through the variable keeps a name as text wherever the placeholder stands.
    let mut expanded = String::new();
    let mut quote = None;
    for (index, piece) in script.split("{features}").enumerate() {
        if index > 0 {
            expanded += match quote {
                None => "\"${FOURIER_FEATURES}\"",
                Some('"') => "${FOURIER_FEATURES}",
                Some(_) => "'\"${FOURIER_FEATURES}\"'",
            };
        }
        expanded += piece;
        let mut characters = piece.chars();
        while let Some(character) = characters.next() {
            match (quote, character) {
                (None | Some('"'), '\\') => drop(characters.next()),
                (None, '"' | '\'') => quote = Some(character),
                (Some(open), _) if open == character => quote = None,
                _ => {}
            }
        }
    }
    Invocation::shell(dir, &expanded).env("FOURIER_FEATURES", features.join(","))
}

impl Command {
    pub fn new(
        space: &Space,
        dir: &Path,
        script: &str,
        setup: Option<Setup>,
        environment: Environment,
        requested: RequestedMetrics,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        if requested.has(Kind::BuildTime) {
            refuse!("nothing is built for --command, so there is no build-time; use --bench, --bin or --example");
        }
        let runner = Runner::new(requested, vec![], timeout);
        Ok(Command { space: space.clone(), dir: dir.into(), script: script.to_owned(), setup, environment, runner })
    }

    /// Runs the setup if it is due, and gives the command.
    fn switch_to(&self, config: &Config) -> Result<Attempt<Invocation>> {
        let features = self.space.names(config);
        let invocation = |script: &str| for_features(&self.dir, script, &features).within(&self.environment);
        let set_up =
            self.setup.as_ref().map_or(Ok(Ok(())), |setup| setup.ensure(config, invocation, self.runner.deadline))?;
        Ok(set_up.map(|()| invocation(&self.script)))
    }
}

impl Oracle for Command {
    fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.runner.deadline = deadline;
    }

    fn run(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
        if !self.runner.requested.runs_in_rounds() {
            return Ok(Ok(vec![]));
        }
        self.switch_to(config)?.map_or_else(
            |failure| Ok(Err(failure)),
            |invocation| self.runner.run(config, &invocation, &UsedHarness::None),
        )
    }

    fn run_once(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
        if self.runner.requested.kinds_from(MetricSource::RunOnce).next().is_none() {
            return Ok(Ok(vec![]));
        }
        self.switch_to(config)?
            .map_or_else(|failure| Ok(Err(failure)), |invocation| self.runner.run_once(&invocation, &UsedHarness::None))
    }
}
