//! Finds the smallest condition on options that separates bad configurations from good ones.

use crate::error::Result;
use crate::random::stream;
use crate::space::{Config, Domain, Formula, Literal};
use itertools::Itertools;

/// Bad configurations that must agree before a condition is believed.
const WITNESSES: usize = 4;

/// Configurations whose verdict is known.
#[derive(Default)]
pub struct Verdicts {
    pub good: Vec<Config>,
    pub bad: Vec<Config>,
}

/// The best condition so far, and whether checks have borne it out.
pub struct Cause {
    pub literals: Vec<Literal>,
    pub confirmed: bool,
}

impl Verdicts {
    /// Narrows down why `anchor` is bad with at most `checks` calls of `is_good`, which gives `None` where it cannot tell.
    pub fn explain(
        &mut self,
        domain: &Domain,
        anchor: &Config,
        checks: usize,
        mut is_good: impl FnMut(&Config) -> Result<Option<bool>>,
    ) -> Result<Cause> {
        let mut undecided: Vec<Config> = Vec::new();
        for left in (0..=checks).rev() {
            let literals = self.simplest_cause(anchor, domain.width());
            let Some(config) = self.challenge(domain, &literals, &undecided)? else {
                return Ok(Cause { literals, confirmed: true });
            };
            if left > 0 {
                is_good(&config)?
                    .map_or(&mut undecided, |good| if good { &mut self.good } else { &mut self.bad })
                    .push(config);
            }
        }
        Ok(Cause { literals: self.simplest_cause(anchor, domain.width()), confirmed: false })
    }

    /// The fewest literals of `anchor` that no good configuration has together; among those, the set that explains most.
    pub fn simplest_cause(&self, anchor: &Config, width: usize) -> Vec<Literal> {
        let literals: Vec<Literal> = (0..width).map(|option| (option, anchor.has(option))).collect();
        let count = |configs: &[Config], cause: &[Literal]| configs.iter().filter(|config| config.meets(cause)).count();
        let spares_the_good = |cause: &Vec<Literal>| !self.good.iter().any(|config| config.meets(cause));
        let merit = |cause: &Vec<Literal>| (count(&self.bad, cause), cause.iter().filter(|(_, on)| *on).count());
        let smallest = |size| literals.iter().copied().combinations(size).filter(spares_the_good).max_by_key(merit);
        (0..=if width <= 40 { 3 } else { 2 }).find_map(smallest).unwrap_or_else(|| {
            // Drop what can be dropped, first the literals that the other bad ones do not share.
            let order = literals.iter().sorted_by_key(|&&literal| {
                (count(&self.bad, &[literal]), std::cmp::Reverse(count(&self.good, &[literal])))
            });
            order.fold(literals.clone(), |cause, literal| {
                Some(cause.iter().copied().filter(|other| other != literal).collect())
                    .filter(spares_the_good)
                    .unwrap_or(cause)
            })
        })
    }

    /// A configuration under `suspect` that would refute it by being good, or `None` once it has stood up to enough.
    /// It differs from the witnesses wherever they agree, so that a missing literal shows.
    pub fn challenge(&self, domain: &Domain, suspect: &[Literal], undecided: &[Config]) -> Result<Option<Config>> {
        let region = domain.narrowed(Formula::all_of(suspect))?;
        let witnesses = self.bad.iter().filter(|config| config.meets(suspect) && region.contains(config)).collect_vec();
        let shared = (0..domain.width()).filter_map(|option| {
            Some((option, !witnesses.iter().map(|config| config.has(option)).all_equal_value().ok()?))
        });
        let untested: Vec<Literal> = shared.filter(|&literal| region.allows(&[literal])).collect();
        if untested.is_empty() && witnesses.len() >= WITNESSES || region.is_empty() {
            return Ok(None);
        }
        let mut random = stream(0, "challenge", self.good.len() + self.bad.len() + undecided.len());
        let contrary = match untested.first() {
            Some(&first) => {
                region.narrowed(Formula::all_of(&[first]))?.nearest(&region.sample(&mut random).with(&untested))
            }
            None => None,
        };
        let is_new = |config: &Config| {
            !witnesses.contains(&config) && !undecided.contains(config) && !self.good.contains(config)
        };
        Ok(contrary.into_iter().chain(region.survey(64, &mut random)).find(is_new))
    }
}
