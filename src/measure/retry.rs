//! Tries again what failed in an earlier run, since a disk, a download or a server may have been at fault.

use super::meter::Meter;
use super::session::Session;
use crate::attempt::{Attempt, Failure, Stage};
use crate::error::{Error, Result};
use crate::ledger::Record;
use crate::oracle::attempt_in_full;
use crate::space::{Config, Formula, Literal};
use itertools::Itertools;
use std::time::Instant;

/// Sets that hang would use up all of a time limit, and with less, an outage takes more jobs to clear.
const SHARE_OF_THE_TIME: f64 = 1.0 / 3.0;

impl Session<'_> {
    /// Reopens the failures that now work, and withdraws the rules that no longer hold. Gives how many were reopened.
    pub fn retry_failures(&mut self) -> Result<usize> {
        let now = Instant::now();
        let until =
            self.deadline.map(|deadline| now + deadline.saturating_duration_since(now).mul_f64(SHARE_OF_THE_TIME));
        let (configs, rules) = self.find_what_works(until)?;
        let reopened = configs.len();
        if reopened + rules.len() > 0 {
            self.ledger.append(Record::Reopened { configs, rules })?;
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
        let is_unexplained = |(config, failure): &(&Config, &Failure)| {
            !failure.is_permanent && !standing.iter().any(|rule| config.meets(rule))
        };
        let (mut configs, mut untried) = (Vec::new(), Vec::new());
        for config in self.ledger.failures().filter(is_unexplained).map(|(config, _)| config.clone()).collect_vec() {
            let is_cleared = withdrawn.iter().any(|rule| config.meets(rule));
            match if is_cleared { Some(Ok(())) } else { self.try_again(&config, until)? } {
                None => untried.push(config),
                Some(Err(failure)) if !failure.is_permanent => {}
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
        self.report_status(0, "trying again what failed in an earlier run".into());
        let mut meter = Meter::new([&mut *self.oracle as _], until);
        match attempt_in_full(meter.oracle(0), config, Stage::Run) {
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
            _ if failures.iter().any(|(_, failure)| failure.is_permanent) => None,
            Some((config, _)) => Some((*config).clone()),
            None => self.space.domain.narrowed(only_this)?.nearest(&self.space.defaults),
        })
    }
}
