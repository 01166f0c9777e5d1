//! A shell command as the subject.

use super::process::{Invocation, Watch};
use super::program::Runner;
use super::{Attempt, Failure, Oracle, Prepared, Reading, Stage, Wanted};
use crate::error::{Result, refuse};
use crate::space::{Config, Space};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub struct Command {
    space: Space,
    dir: PathBuf,
    script: String,
    setup: Option<String>,
    /// What the setup last ran for.
    current: Option<Config>,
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
        setup: Option<&str>,
        wanted: Wanted,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        if wanted.has(crate::Kind::BuildTime) {
            refuse!("nothing is built for --command, so there is no build-time; use --bench, --bin or --example");
        }
        let (script, setup) = (script.to_owned(), setup.map(str::to_owned));
        Ok(Command {
            space: space.clone(),
            dir: dir.into(),
            script,
            setup,
            current: None,
            runner: Runner::new(wanted, timeout),
        })
    }

    /// Runs the setup if the configuration changed, and gives the command.
    fn switch_to(&mut self, config: &Config) -> Result<Attempt<Invocation>> {
        let features = self.space.names(config);
        if let Some(setup) = self.setup.as_ref().filter(|_| self.current.as_ref() != Some(config)) {
            self.current = None;
            if let Err(failure) = for_features(&self.dir, setup, &features)
                .run(Watch { timeout: Some(super::BUILD_TIMEOUT), ..Watch::default() })?
                .succeeded()
            {
                return Ok(Err(Failure {
                    stage: Stage::Run,
                    reason: format!("--setup: {}", failure.reason),
                    ..failure
                }));
            }
            self.current = Some(config.clone());
        }
        Ok(Ok(for_features(&self.dir, &self.script, &features)))
    }
}

impl Oracle for Command {
    fn run(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
        if !self.runner.wanted.is_timed() {
            return Ok(Ok(vec![]));
        }
        self.switch_to(config)?.map_or_else(|failure| Ok(Err(failure)), |invocation| self.runner.run(&invocation, None))
    }

    fn prepare(&mut self, configs: &[Config]) -> Result<Vec<Attempt<Prepared>>> {
        let prepare = |config: &Config| {
            if !self.runner.wanted.has(crate::Kind::Instructions) {
                return Ok(Ok(Prepared::default()));
            }
            let readings = self
                .switch_to(config)?
                .map_or_else(|failure| Ok(Err(failure)), |invocation| self.runner.once(&invocation, None))?;
            Ok(readings.map(|readings| Prepared { identity: None, readings }))
        };
        configs.iter().map(prepare).collect()
    }
}
