//! Finds the smallest condition on options that separates bad configurations from good ones.

use crate::error::Result;
use crate::random::stream;
use crate::space::{Config, Domain, Formula, Literal};
use itertools::Itertools;

/// Bad configurations that must agree before a condition is believed. More cost checks, and fewer blame too widely.
const WITNESSES: usize = 4;
/// Up to this many options, all conditions of three literals are tried; past it that takes too long.
const WIDEST_FOR_TRIPLES: usize = 40;

/// Configurations whose verdict is known.
#[derive(Default)]
pub struct LabelledConfigs {
    pub good: Vec<Config>,
    pub bad: Vec<Config>,
}

/// The best condition so far, and whether checks have borne it out.
pub struct Cause {
    pub literals: Vec<Literal>,
    pub confirmed: bool,
}

impl LabelledConfigs {
    /// Narrows down why `failing` is bad with at most `checks` calls of `is_good`, which gives `None` where it cannot tell.
    pub fn explain(
        &mut self,
        domain: &Domain,
        failing: &Config,
        checks: usize,
        mut is_good: impl FnMut(&Config) -> Result<Option<bool>>,
    ) -> Result<Cause> {
        let mut undecided: Vec<Config> = Vec::new();
        for left in (0..=checks).rev() {
            let literals = self.simplest_cause(failing, domain.width());
            let Some(config) = self.next_to_test(domain, &literals, &undecided, true)? else {
                return Ok(Cause { literals, confirmed: true });
            };
            if left > 0 {
                is_good(&config)?
                    .map_or(&mut undecided, |good| if good { &mut self.good } else { &mut self.bad })
                    .push(config);
            }
        }
        Ok(Cause { literals: self.simplest_cause(failing, domain.width()), confirmed: false })
    }

    /// The fewest literals of `failing` that no good configuration has together; among those, the set that explains most.
    pub fn simplest_cause(&self, failing: &Config, width: usize) -> Vec<Literal> {
        let (good, bad) = (Agreement::new(&self.good, failing, width), Agreement::new(&self.bad, failing, width));
        let excludes_the_good = |cause: &Vec<usize>| good.count(cause) == 0;
        let rank = |cause: &Vec<usize>| (bad.count(cause), cause.iter().filter(|&&option| failing.has(option)).count());
        let smallest = |size| (0..width).combinations(size).filter(excludes_the_good).max_by_key(rank);
        let cause = (0..=if width <= WIDEST_FOR_TRIPLES { 3 } else { 2 }).find_map(smallest).unwrap_or_else(|| {
            // Drop what can be dropped, first the literals that the other bad ones do not share.
            let order =
                (0..width).sorted_by_key(|&option| (bad.count(&[option]), std::cmp::Reverse(good.count(&[option]))));
            order.fold((0..width).collect(), |cause: Vec<usize>, option| {
                Some(cause.iter().copied().filter(|&other| other != option).collect())
                    .filter(excludes_the_good)
                    .unwrap_or(cause)
            })
        });
        cause.into_iter().map(|option| (option, failing.has(option))).collect()
    }

    /// A configuration under `suspect` that would refute it by being good, or `None` once it has stood up to enough
    /// and `may_stop`.
    /// It differs from the witnesses wherever they agree, so that a missing literal shows.
    pub fn next_to_test(
        &self,
        domain: &Domain,
        suspect: &[Literal],
        undecided: &[Config],
        may_stop: bool,
    ) -> Result<Option<Config>> {
        let region = domain.narrowed(Formula::all_of(suspect))?;
        let witnesses = self.bad.iter().filter(|config| config.meets(suspect) && region.contains(config)).collect_vec();
        let shared = (0..domain.width()).filter_map(|option| {
            Some((option, !witnesses.iter().map(|config| config.has(option)).all_equal_value().ok()?))
        });
        let untested: Vec<Literal> = shared.filter(|&literal| region.allows(&[literal])).collect();
        if may_stop && untested.is_empty() && witnesses.len() >= WITNESSES || region.is_empty() {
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
        Ok(contrary.into_iter().chain(region.list_or_sample(64, &mut random)).find(is_new))
    }
}

/// For each option, a bit for each configuration that agrees with the anchor on it.
struct Agreement {
    everyone: Vec<u64>,
    by_option: Vec<Vec<u64>>,
}

impl Agreement {
    fn new(configs: &[Config], failing: &Config, width: usize) -> Self {
        let mask = |agrees: &dyn Fn(&Config) -> bool| {
            configs
                .chunks(64)
                .map(|chunk| chunk.iter().fold(0, |word, config| word << 1 | u64::from(agrees(config))))
                .collect()
        };
        Agreement {
            everyone: mask(&|_| true),
            by_option: (0..width).map(|option| mask(&|config| config.has(option) == failing.has(option))).collect(),
        }
    }

    /// The configurations that agree on all of these options.
    fn count(&self, options: &[usize]) -> u32 {
        let word = |(index, &all): (usize, &u64)| {
            options.iter().fold(all, |word, &option| word & self.by_option[option][index]).count_ones()
        };
        self.everyone.iter().enumerate().map(word).sum()
    }
}
