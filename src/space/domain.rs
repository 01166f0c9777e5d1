//! A set of configurations that can be counted and sampled exactly.

use super::diagram::{Diagram, PRIME};
use super::{Config, Formula, Literal};
use crate::error::Result;
use crate::random::Random;
use indexmap::IndexSet;
use itertools::Itertools;
use num_bigint::BigUint;
use num_traits::ToPrimitive;
use rand::{Rng, RngExt};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use union_find::{QuickUnionUf, UnionByRank, UnionFind};

/// The valid configurations, given by rules or as a list.
#[derive(Clone, Debug)]
pub struct Domain {
    width: usize,
    size: BigUint,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    /// Sorted, without repeats.
    Listed(Arc<IndexSet<Config, foldhash::fast::FixedState>>),
    Ruled(Arc<CompiledRules>),
}

/// Rules, split into parts that share no option.
#[derive(Debug)]
struct CompiledRules {
    rules: Vec<Formula>,
    /// For each option, the rules that name it.
    mentions: Vec<Vec<usize>>,
    forced: Vec<Literal>,
    free: Vec<usize>,
    diagrams: Vec<Diagram>,
}

/// Why a configuration is not valid.
enum Violation {
    NotListed,
    /// The options of a rule that it breaks, of which one must change.
    BrokenRule(Vec<usize>),
}

impl Domain {
    pub fn from_list(width: usize, mut configs: Vec<Config>) -> Domain {
        configs.sort_unstable();
        configs.dedup();
        Domain { width, size: configs.len().into(), form: Form::Listed(Arc::new(configs.into_iter().collect())) }
    }

    pub fn from_rules(width: usize, rules: Vec<Formula>) -> Result<Domain> {
        let mut mentions = vec![Vec::new(); width];
        for (index, rule) in rules.iter().enumerate() {
            rule.variables().into_iter().unique().for_each(|&option| mentions[option].push(index));
        }
        let (forced, open) = propagate(&rules, &mentions);
        let mut linked = QuickUnionUf::<UnionByRank>::new(width);
        let mut is_free: Vec<bool> = forced.iter().map(Option::is_none).collect();
        for rule in &open {
            for (&a, &b) in rule.variables().into_iter().circular_tuple_windows() {
                linked.union(a, b);
                is_free[a] = false;
            }
        }
        let mut parts: BTreeMap<usize, Vec<Formula>> = BTreeMap::new();
        for rule in open {
            match rule.variables().first().map(|&&option| linked.find(option)) {
                Some(part) => parts.entry(part).or_default().push(rule),
                None if rule.holds(&Config::none(0)) => {}
                None => return Ok(Domain::from_list(width, vec![])),
            }
        }
        let diagrams: Vec<Diagram> = parts.values().map(|rules| Diagram::compile(rules)).try_collect()?;
        let free: Vec<usize> = is_free.iter().positions(|&is_free| is_free).collect();
        let size = diagrams.iter().map(Diagram::size).product::<BigUint>() << free.len();
        if size == BigUint::ZERO {
            return Ok(Domain::from_list(width, vec![]));
        }
        let forced = forced.iter().enumerate().filter_map(|(option, on)| Some((option, (*on)?))).collect();
        Ok(Domain {
            width,
            size,
            form: Form::Ruled(Arc::new(CompiledRules { rules, mentions, forced, free, diagrams })),
        })
    }

    /// The part of this set in which `rule` holds.
    pub fn narrowed(&self, rule: Formula) -> Result<Domain> {
        match &self.form {
            _ if rule.as_constant() == Some(true) => Ok(self.clone()),
            Form::Listed(configs) => {
                Ok(Domain::from_list(self.width, configs.iter().filter(|c| rule.holds(c)).cloned().collect()))
            }
            Form::Ruled(compiled) => {
                Domain::from_rules(self.width, compiled.rules.iter().cloned().chain([rule]).collect())
            }
        }
    }

    /// The number of options.
    pub fn width(&self) -> usize {
        self.width
    }

    pub fn size(&self) -> &BigUint {
        &self.size
    }

    /// The size, rounded.
    pub fn count(&self) -> f64 {
        self.size.to_f64().unwrap_or(f64::INFINITY)
    }

    pub fn is_empty(&self) -> bool {
        self.size == BigUint::ZERO
    }

    pub fn contains(&self, config: &Config) -> bool {
        match &self.form {
            Form::Listed(configs) => configs.contains(config),
            Form::Ruled(compiled) => compiled.rules.iter().all(|rule| rule.holds(config)),
        }
    }

    /// Whether some member has these literals, which are about distinct options.
    pub fn allows(&self, literals: &[Literal]) -> bool {
        match &self.form {
            Form::Listed(configs) => configs.iter().any(|config| config.meets(literals)),
            Form::Ruled(compiled) => {
                literals.iter().all(|&(option, on)| !compiled.forced.contains(&(option, !on)))
                    && compiled.diagrams.iter().all(|diagram| diagram.allows(literals))
            }
        }
    }

    /// For rules, a number for each option. Those that always agree have the same, and others almost surely do not.
    /// It is 0 for an option that is never on, and 1 for one that always is.
    pub(super) fn signatures(&self) -> Vec<u64> {
        let mut random = crate::random::stream(0, "signatures", 0);
        let mut signatures = (0..self.width).map(|_| random.random_range(2..PRIME)).collect_vec();
        if let Form::Ruled(compiled) = &self.form {
            compiled.forced.iter().for_each(|&(option, on)| signatures[option] = on.into());
            compiled.diagrams.iter().for_each(|diagram| diagram.write_signatures(&mut signatures));
        }
        signatures
    }

    /// An exactly uniform member. The set must not be empty.
    pub fn sample(&self, random: &mut Random) -> Config {
        match &self.form {
            Form::Listed(configs) => configs[random.random_range(0..configs.len())].clone(),
            Form::Ruled(compiled) => {
                let mut config = Config::none(self.width).with(&compiled.forced);
                compiled.free.iter().for_each(|&option| config.set(option, random.random()));
                compiled
                    .diagrams
                    .iter()
                    .for_each(|diagram| diagram.unrank(uniform_below(&diagram.size(), random), &mut config));
                config
            }
        }
    }

    /// Every member, if there are at most `limit`.
    pub fn list(&self, limit: usize) -> Option<Vec<Config>> {
        let size = self.size.to_usize().filter(|&size| size <= limit)?;
        let compiled = match &self.form {
            Form::Listed(configs) => return Some(configs.iter().cloned().collect()),
            Form::Ruled(compiled) => compiled,
        };
        let radices: Vec<usize> =
            compiled.diagrams.iter().map(|diagram| diagram.size().to_usize()).collect::<Option<_>>()?;
        let member = |mut rank: usize| {
            let mut config = Config::none(self.width).with(&compiled.forced);
            for &option in &compiled.free {
                config.set(option, rank % 2 == 1);
                rank /= 2;
            }
            for (diagram, radix) in compiled.diagrams.iter().zip(&radices) {
                diagram.unrank((rank % radix).into(), &mut config);
                rank /= radix;
            }
            config
        };
        Some((0..size).map(member).collect())
    }

    /// Every member if there are at most `limit`, and else that many uniform draws.
    pub fn list_or_sample(&self, limit: usize, random: &mut Random) -> Vec<Config> {
        self.list(limit).unwrap_or_else(|| (0..limit).map(|_| self.sample(random)).collect())
    }

    /// The members one change away from a member, and two where the first change alone is not valid.
    pub fn neighbours(&self, config: &Config) -> Vec<Config> {
        let (mut neighbour, mut found) = (config.clone(), Vec::new());
        let mut step = |options: &[usize]| {
            options.iter().for_each(|&option| neighbour.set(option, !config.has(option)));
            let violation = self.violation(&neighbour, options.iter().copied());
            found.extend(violation.is_none().then(|| neighbour.clone()));
            options.iter().for_each(|&option| neighbour.set(option, config.has(option)));
            violation
        };
        let violations = (0..self.width).map(|option| step(&[option])).collect_vec();
        let may_repair = |invalid: usize, other: usize| match &violations[invalid] {
            Some(Violation::NotListed) => true,
            Some(Violation::BrokenRule(options)) => options.contains(&other),
            None => false,
        };
        let invalid = violations.iter().positions(Option::is_some).collect_vec();
        for [a, b] in invalid.into_iter().array_combinations().filter(|&[a, b]| may_repair(a, b) && may_repair(b, a)) {
            step(&[a, b]);
        }
        found
    }

    /// A member with these literals made true, if that is a member too. Only the rules that name them are looked at.
    pub fn step(&self, member: &Config, literals: &[Literal]) -> Option<Config> {
        let changed = literals.iter().filter(|&&(option, on)| member.has(option) != on).map(|&(option, _)| option);
        Some(member.with(literals)).filter(|neighbour| self.violation(neighbour, changed).is_none())
    }

    /// Why a configuration is not valid, unless it is. It must be a member but for the `changed` options.
    fn violation(&self, config: &Config, changed: impl Iterator<Item = usize>) -> Option<Violation> {
        match &self.form {
            Form::Listed(configs) => (!configs.contains(config)).then_some(Violation::NotListed),
            Form::Ruled(compiled) => {
                let mut rules =
                    changed.flat_map(|option| &compiled.mentions[option]).map(|&index| &compiled.rules[index]);
                let broken = rules.find(|rule| !rule.holds(config))?;
                Some(Violation::BrokenRule(broken.variables().into_iter().copied().collect()))
            }
        }
    }

    /// The member with the fewest differences from `wanted`.
    pub fn nearest(&self, wanted: &Config) -> Option<Config> {
        match &self.form {
            Form::Listed(configs) => configs.iter().min_by_key(|config| config.distance(wanted)).cloned(),
            Form::Ruled(compiled) => {
                let mut config = wanted.with(&compiled.forced);
                compiled.diagrams.iter().for_each(|diagram| diagram.repair(&mut config));
                Some(config)
            }
        }
    }
}

/// Applies the rules that fix one option until none is left, which cuts a feature tree apart at its root.
fn propagate(rules: &[Formula], mentions: &[Vec<usize>]) -> (Vec<Option<bool>>, Vec<Formula>) {
    let mut forced: Vec<Option<bool>> = vec![None; mentions.len()];
    let mut open: Vec<Vec<Formula>> = rules.iter().map(|rule| vec![rule.clone()]).collect();
    let mut stale: BTreeSet<usize> = (0..rules.len()).collect();
    // Going round in order lets a long rule wait until the short ones have fixed many of its options.
    let mut next = 0;
    while let Some(&index) = stale.range(next..).next().or(stale.first()) {
        stale.remove(&index);
        next = index + 1;
        let known = |&option: &usize| forced[option].map_or(Formula::On(option), Formula::constant);
        open[index] = open[index].iter().flat_map(|rule| rule.substitute(&known).conjuncts()).collect();
        for (option, on) in open[index].iter().filter_map(Formula::as_literal) {
            forced[option] = Some(on);
            stale.extend(&mentions[option]);
        }
    }
    (forced, open.into_iter().flatten().collect())
}

/// A uniform number under `limit`, by rejection.
fn uniform_below(limit: &BigUint, random: &mut Random) -> BigUint {
    let mut bytes = vec![0; limit.bits().div_ceil(8) as usize];
    loop {
        random.fill_bytes(&mut bytes);
        let number = BigUint::from_bytes_le(&bytes) >> (bytes.len() as u64 * 8 - limit.bits());
        if &number < limit {
            return number;
        }
    }
}
