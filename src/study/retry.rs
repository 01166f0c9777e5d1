//! Tries again what failed in an earlier run, since a disk, a download or a server may have been at fault.

use super::Session;
use super::ledger::Record;
use crate::error::Result;
use crate::oracle::{Attempt, Failure, Stage, attempt_in_full};
use crate::space::{Config, Formula, Literal};
use itertools::Itertools;
use std::time::Instant;

impl Session<'_> {
    /// Reopens the failures that now work, and withdraws the rules that no longer hold. Gives how many were reopened.
    pub fn retry_failures(&mut self) -> Result<usize> {
        // Sets that hang would otherwise use up every run that has a time limit.
        let until =
            self.deadline.map(|deadline| Instant::now() + deadline.saturating_duration_since(Instant::now()) / 3);
        let (mut withdrawn, mut working) = (Vec::new(), Vec::new());
        for rule in self.ledger.rules().to_vec() {
            if let Some(config) = self.test_case(&rule)?
                && let Some(Ok(())) = self.try_again(&config, until)?
            {
                withdrawn.push(rule);
                working.push(config);
            }
        }
        let standing = self.ledger.rules().iter().filter(|rule| !withdrawn.contains(rule)).collect_vec();
        let is_open = |(config, failure): &(&Config, &Failure)| {
            !failure.lasting && !standing.iter().any(|rule| config.meets(rule))
        };
        let mut configs = Vec::new();
        for config in self.ledger.failures().filter(is_open).map(|(config, _)| config.clone()).collect_vec() {
            let is_cleared = working.contains(&config) || withdrawn.iter().any(|rule| config.meets(rule));
            // One that the compiler now rejects is recorded as such, so that it is not tried for ever.
            let has_changed = |attempt: Attempt<()>| attempt.err().is_none_or(|failure| failure.lasting);
            if is_cleared || self.try_again(&config, until)?.is_some_and(has_changed) {
                configs.push(config);
            }
        }
        let reopened = configs.len();
        if reopened + withdrawn.len() > 0 {
            self.ledger.append(Record::Retry { configs, rules: withdrawn })?;
        }
        Ok(reopened)
    }

    /// `None` if there is no time left for it.
    fn try_again(&mut self, config: &Config, until: Option<Instant>) -> Result<Option<Attempt<()>>> {
        if until.is_some_and(|until| Instant::now() >= until) {
            return Ok(None);
        }
        self.report(0, "trying again what failed in an earlier run".into());
        attempt_in_full(self.oracle, config, Stage::Run).map(Some)
    }

    /// A configuration that only this rule excludes, unless the compiler has refused one for good.
    fn test_case(&self, rule: &[Literal]) -> Result<Option<Config>> {
        let others = self.ledger.rules().iter().filter(|other| *other != rule).map(|other| !Formula::all_of(other));
        let only_this = Formula::All(others.chain([Formula::all_of(rule)]).collect());
        let failures = self.ledger.failures().filter(|(config, _)| only_this.holds(config)).collect_vec();
        Ok(match failures.first() {
            _ if failures.iter().any(|(_, failure)| failure.lasting) => None,
            Some((config, _)) => Some((*config).clone()),
            None => self.space.domain.narrowed(only_this)?.nearest(&self.space.defaults),
        })
    }
}
