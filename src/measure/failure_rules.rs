//! Turns failures into rules, so that builds are not wasted on them again.

use crate::attempt::Stage;
use crate::cause::LabelledConfigs;
use crate::error::Result;
use crate::ledger::{FailureCheck, Ledger, Record};
use crate::oracle::Oracle;
use crate::space::Config;
use itertools::Itertools;

/// The checks that a study may spend in vain, and those that each rule found earns back.
const CHECKS_IN_VAIN: usize = 32;
const CHECKS_PER_RULE: usize = 16;
/// The most failures whose causes are weighed against each other.
const MOST_COMPARED_FAILURES: usize = 16;
/// Higher would take flaky runs for a rule, and lower would spend more checks on each true one.
const MOST_CHANCE_OF_A_FALSE_RULE: f64 = 0.002;

/// Explains the failures that no rule explains yet, as far as cheap checks confirm a cause.
pub fn infer_rules(ledger: &mut Ledger, oracle: &mut dyn Oracle) -> Result<()> {
    while ledger.counts().pool > 0.0
        && ledger.failure_checks().len() < CHECKS_IN_VAIN + CHECKS_PER_RULE * ledger.rules().len()
    {
        let domain = ledger.domain().clone();
        let is_unexplained = |(config, _): &(&Config, Stage)| domain.contains(config);
        let failures =
            ledger.failures().map(|(config, failure)| (config, failure.stage)).filter(is_unexplained).collect_vec();
        // One failure may be chance, unless it is the compiler's.
        if ledger.successes().next().is_none()
            || matches!(failures[..], [] | [(_, Stage::Link | Stage::Run | Stage::Timeout)])
        {
            break;
        }
        let refused =
            ledger.failure_checks().iter().filter(|check| !check.passed).map(|check| (&check.config, check.stage));
        let bad = refused.filter(is_unexplained).chain(failures).unique_by(|(config, _)| *config).collect_vec();
        let examples_at = |stage: Stage| {
            // A check that stopped at an earlier stage says nothing about this one.
            let passed = ledger
                .failure_checks()
                .iter()
                .filter(|check| check.passed && check.stage >= stage)
                .map(|check| &check.config);
            let good = ledger.successes().chain(passed.filter(|config| !bad.iter().any(|(other, _)| other == config)));
            LabelledConfigs {
                good: good.cloned().collect(),
                bad: bad.iter().map(|(config, _)| (*config).clone()).collect(),
            }
        };
        // The shortest cause comes first: while it is not ruled out, its failures would bear out longer ones falsely.
        let candidates = bad.iter().rev().step_by(bad.len().div_ceil(MOST_COMPARED_FAILURES));
        let causes =
            candidates.map(|&(failing, stage)| (examples_at(stage).simplest_cause(failing, domain.width()), stage));
        let (cause, stage) = causes.min_by_key(|(cause, _)| (cause.len(), cause.clone())).expect("something failed");
        // Where runs fail at random, some condition always fits the failures so far; only new ones can bear it out.
        let elsewhere = bad.iter().filter(|(config, _)| !config.meets(&cause)).count() as f64;
        let by_chance = elsewhere / (elsewhere + ledger.successes().count() as f64);
        let fresh = ledger.failure_checks().iter().filter(|check| check.config.meets(&cause)).count();
        let may_stop = stage <= Stage::Link || by_chance.powi(fresh as i32) <= MOST_CHANCE_OF_A_FALSE_RULE;
        match examples_at(stage).next_to_test(&domain, &cause, &[], may_stop)? {
            Some(config) => {
                let passed = oracle.passes(&config, stage)?;
                ledger.append(Record::FailureCheck(FailureCheck { config, stage, passed }))?;
            }
            None if ledger.successes().any(|config| config.meets(&cause)) => break,
            None => ledger.append(Record::Rule(cause))?,
        }
    }
    Ok(())
}
