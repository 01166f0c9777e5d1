//! Finds the rule behind failing configurations with a few cheap checks.

use super::ledger::{Ledger, Record};
use crate::error::Result;
use crate::oracle::{Oracle, Stage};
use crate::random::stream;
use crate::space::{Config, Domain, Formula, Literal};
use itertools::Itertools;

/// Failures that must agree before a rule is believed.
const WITNESSES: usize = 4;
/// Checks for one attempt, and for a whole study beyond what each rule found earns back.
const PROBES_PER_ATTEMPT: usize = 16;
const PROBES_IN_VAIN: usize = 32;

/// Turns the failures that no rule explains into rules, as far as checks confirm them.
pub fn infer_rules(ledger: &mut Ledger, oracle: &mut dyn Oracle) -> Result<()> {
    let mut left = PROBES_PER_ATTEMPT;
    while left > 0
        && ledger.probes().len() < PROBES_IN_VAIN + PROBES_PER_ATTEMPT * ledger.rules().len()
        && ledger.tally().pool > 0.0
    {
        let unexplained = ledger.failures().filter(|(config, _)| ledger.domain().contains(config)).collect_vec();
        // One failure may be chance, unless it is the compiler's.
        let Some(&(anchor, failure)) =
            unexplained.last().filter(|(_, failure)| unexplained.len() > 1 || failure.stage == Stage::Compile)
        else {
            break;
        };
        let (anchor, stage) = (anchor.clone(), failure.stage);
        let probed =
            |passed: bool| ledger.probes().iter().filter(move |probe| probe.1 == passed).map(|(config, _)| config);
        let bad = ledger
            .failures()
            .map(|(config, _)| config)
            .chain(probed(false))
            .filter(|config| ledger.domain().contains(config))
            .unique()
            .collect_vec();
        let good = ledger.successes().chain(probed(true)).filter(|config| !bad.contains(config)).collect_vec();
        if good.is_empty() {
            break;
        }
        let suspect = simplest_cause(&anchor, &good, &bad, ledger.domain().width());
        let witnesses = bad.into_iter().filter(|config| config.meets(&suspect)).collect_vec();
        match challenge(ledger.domain(), &suspect, &witnesses, ledger.probes().len())? {
            Some(config) => {
                let passed = oracle.passes(&config, stage)?;
                ledger.append(Record::Probe { config, passed })?;
                left -= 1;
            }
            None => {
                ledger.append(Record::Never(suspect))?;
                left = PROBES_PER_ATTEMPT;
            }
        }
    }
    Ok(())
}

/// The fewest literals of `anchor` that no good configuration has together; among those, the set that explains most.
pub fn simplest_cause(anchor: &Config, good: &[&Config], bad: &[&Config], width: usize) -> Vec<Literal> {
    let literals: Vec<Literal> = (0..width).map(|option| (option, anchor.has(option))).collect();
    let count = |configs: &[&Config], cause: &[Literal]| configs.iter().filter(|config| config.meets(cause)).count();
    let merit = |cause: &Vec<Literal>| (count(bad, cause), cause.iter().filter(|(_, on)| *on).count());
    let deepest = if width <= 40 { 3 } else { 2 };
    let smallest = |size| {
        literals
            .iter()
            .copied()
            .combinations(size)
            .filter(|cause| !good.iter().any(|config| config.meets(cause)))
            .max_by_key(merit)
    };
    (0..=deepest).find_map(smallest).unwrap_or_else(|| {
        // Drop what can be dropped, first the literals that the other failures do not share.
        let mut cause = literals.clone();
        for literal in literals
            .iter()
            .sorted_by_key(|&&literal| (count(bad, &[literal]), std::cmp::Reverse(count(good, &[literal]))))
        {
            let without = cause.iter().copied().filter(|other| other != literal).collect_vec();
            if count(good, &without) == 0 {
                cause = without;
            }
        }
        cause
    })
}

/// A configuration under `suspect` that would refute it by working, or `None` once it has stood up to enough of them.
/// It differs from the witnesses wherever they agree, so that a missing literal shows.
pub fn challenge(domain: &Domain, suspect: &[Literal], witnesses: &[&Config], turn: usize) -> Result<Option<Config>> {
    let region = domain.narrowed(Formula::all_of(suspect))?;
    let shared = (0..domain.width()).filter_map(|option| {
        Some((option, !witnesses.iter().map(|config| config.has(option)).all_equal_value().ok()?))
    });
    let untested: Vec<Literal> = shared.filter(|&literal| region.allows(&[literal])).collect();
    let mut random = stream(0, "challenge", turn);
    if let Some(&first) = untested.first() {
        return Ok(region.narrowed(Formula::all_of(&[first]))?.nearest(&region.sample(&mut random).with(&untested)));
    }
    let settled = witnesses.len() as f64 >= region.count().min(WITNESSES as f64);
    Ok(if settled {
        None
    } else {
        std::iter::repeat_with(|| region.sample(&mut random)).find(|config| !witnesses.contains(&config))
    })
}
