//! Tries again what failed in an earlier run, since a disk, a download or a server may have been at fault.

use super::Session;
use super::ledger::Record;
use crate::error::{Error, Result};
use crate::oracle::process::move_deadline;
use crate::oracle::{Attempt, Failure, Stage, attempt_in_full};
use crate::space::{Config, Formula, Literal};
use itertools::Itertools;
use std::time::Instant;

impl Session<'_> {
    /// Reopens the failures that now work, and withdraws the rules that no longer hold. Gives how many were reopened.
    pub fn retry_failures(&mut self) -> Result<usize> {
        // Sets that hang would otherwise use up every run that has a time limit.
        let now = Instant::now();
        let until = self.deadline.map(|deadline| now + deadline.saturating_duration_since(now) / 3);
        until.into_iter().for_each(move_deadline);
        let found = self.find_what_works(until);
        self.deadline.into_iter().for_each(move_deadline);
        let (configs, rules) = found?;
        let reopened = configs.len();
        if reopened + rules.len() > 0 {
            self.ledger.append(Record::Retry { configs, rules })?;
        }
        Ok(reopened)
    }

    /// The failures to reopen, and the rules to withdraw.
    fn find_what_works(&mut self, until: Option<Instant>) -> Result<(Vec<Config>, Vec<Vec<Literal>>)> {
        let mut withdrawn = Vec::new();
        for rule in self.ledger.rules().to_vec() {
            if let Some(config) = self.test_case(&rule)?
                && let Some(Ok(())) = self.try_again(&config, until)?
            {
                withdrawn.push(rule);
            }
        }
        let standing = self.ledger.rules().iter().filter(|rule| !withdrawn.contains(rule)).collect_vec();
        let is_open = |(config, failure): &(&Config, &Failure)| {
            !failure.lasting && !standing.iter().any(|rule| config.meets(rule))
        };
        let (mut configs, mut untried) = (Vec::new(), Vec::new());
        for config in self.ledger.failures().filter(is_open).map(|(config, _)| config.clone()).collect_vec() {
            let is_cleared = withdrawn.iter().any(|rule| config.meets(rule));
            match if is_cleared { Some(Ok(())) } else { self.try_again(&config, until)? } {
                None => untried.push(config),
                Some(Err(failure)) if !failure.lasting => {}
                // One that the compiler now rejects is recorded as such, so that it is not tried for ever.
                Some(_) => configs.push(config),
            }
        }
        // Once an outage is over, the proof needs all of its draws scored.
        if configs.len() + withdrawn.len() > 0 {
            configs.append(&mut untried);
        }
        Ok((configs, withdrawn))
    }

    /// `None` if there is no time left for it.
    fn try_again(&mut self, config: &Config, until: Option<Instant>) -> Result<Option<Attempt<()>>> {
        if until.is_some_and(|until| Instant::now() >= until) {
            return Ok(None);
        }
        self.report(0, "trying again what failed in an earlier run".into());
        match attempt_in_full(self.oracle, config, Stage::Run) {
            Err(Error::OutOfTime) => Ok(None),
            result => result.map(Some),
        }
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
