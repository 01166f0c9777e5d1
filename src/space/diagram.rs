//! A binary decision diagram over options that share rules: counting, unranking and searching.

use super::order::{candidate_orders, positions};
use super::{Config, Formula};
use crate::error::{Result, refuse};
use biodivine_lib_bdd::{Bdd, BddPointer, BddVariable, BddVariableSet, op_function};
use itertools::Itertools;
use num_bigint::BigUint;

/// Every order is tried under a small limit before any gets a large one, which bounds the wait for a refusal.
const NODE_LIMITS: [usize; 2] = [20_000, 400_000];
/// The modulus of signatures: large enough that different options hardly ever share one.
pub const PRIME: u64 = (1 << 61) - 1;

#[derive(Clone, Debug)]
pub struct Diagram {
    /// The option at each level.
    options: Vec<usize>,
    bdd: Bdd,
    /// For each node, the valid settings of its level and those below.
    counts: Vec<BigUint>,
}

impl Diagram {
    pub fn compile(rules: &[Formula]) -> Result<Diagram> {
        let options: Vec<usize> = rules.iter().flat_map(Formula::variables).copied().sorted().dedup().collect();
        let local = |option: &usize| options.partition_point(|other| other < option);
        let scopes: Vec<Vec<usize>> =
            rules.iter().map(|rule| rule.variables().into_iter().map(local).unique().collect()).collect();
        let orders = candidate_orders(options.len(), &scopes);
        let variables = BddVariableSet::new_anonymous(options.len() as u16);
        for (limit, order) in NODE_LIMITS.into_iter().cartesian_product(&orders) {
            let position = positions(order);
            let builder = Builder { variables: &variables, level: &|option| position[local(option)], limit };
            let by_depth =
                rules.iter().zip(&scopes).sorted_by_key(|(_, scope)| scope.iter().map(|&v| position[v]).max());
            if let Some(bdd) = builder.join(&by_depth.map(|(rule, _)| rule).collect_vec(), true) {
                return Ok(Diagram::with_counts(order.iter().map(|&variable| options[variable]).collect(), bdd));
            }
        }
        refuse!(
            "the rules are too tangled to count exactly: {} rules tie {} options together, and their decision diagram \
             passes the limit of {} nodes; fix some options or drop some rules",
            rules.len(),
            options.len(),
            NODE_LIMITS[1]
        )
    }

    fn with_counts(options: Vec<usize>, bdd: Bdd) -> Diagram {
        let mut diagram = Diagram { options, bdd, counts: vec![0u8.into(), 1u8.into()] };
        for node in diagram.bdd.pointers().skip(2) {
            let below = diagram.level(node) + 1;
            let count = diagram.size_from(below, diagram.bdd.low_link_of(node))
                + diagram.size_from(below, diagram.bdd.high_link_of(node));
            diagram.counts.push(count);
        }
        diagram
    }

    fn level(&self, node: BddPointer) -> usize {
        if node.is_terminal() { self.options.len() } else { self.bdd.var_of(node).to_index() }
    }

    /// The levels that an edge skips are free.
    fn size_from(&self, level: usize, node: BddPointer) -> BigUint {
        &self.counts[node.to_index()] << (self.level(node) - level)
    }

    fn child(&self, level: usize, node: BddPointer, on: bool) -> BddPointer {
        match (self.level(node) == level, on) {
            (false, _) => node,
            (true, false) => self.bdd.low_link_of(node),
            (true, true) => self.bdd.high_link_of(node),
        }
    }

    pub fn size(&self) -> BigUint {
        self.size_from(0, self.bdd.root_pointer())
    }

    /// Walks from the root, with `choose` given each level and node.
    fn descend(&self, config: &mut Config, mut choose: impl FnMut(usize, BddPointer) -> bool) {
        let mut node = self.bdd.root_pointer();
        for (level, &option) in self.options.iter().enumerate() {
            let on = choose(level, node);
            config.set(option, on);
            node = self.child(level, node, on);
        }
    }

    /// Writes valid setting number `rank`, counted from 0, into `config`.
    pub fn unrank(&self, mut rank: BigUint, config: &mut Config) {
        self.descend(config, |level, node| {
            let with_off = self.size_from(level + 1, self.child(level, node, false));
            let on = rank >= with_off;
            if on {
                rank -= with_off;
            }
            on
        });
    }

    /// Makes `config` valid with the fewest changes.
    pub fn repair(&self, config: &mut Config) {
        let wanted = config.clone();
        let mut changes = vec![u32::MAX / 2, 0];
        let cost = |changes: &[u32], level: usize, node, on| {
            changes[self.child(level, node, on).to_index()] + u32::from(wanted.has(self.options[level]) != on)
        };
        for node in self.bdd.pointers().skip(2) {
            let level = self.level(node);
            changes.push(cost(&changes, level, node, false).min(cost(&changes, level, node, true)));
        }
        self.descend(config, |level, node| cost(&changes, level, node, true) < cost(&changes, level, node, false));
    }

    /// Takes each option's entry as its chance of being on, in arithmetic modulo a prime. Replaces it by the chance that
    /// the option is on and the setting is valid, or by 1 if that is the whole chance of a valid setting.
    pub fn write_signatures(&self, chances: &mut [u64]) {
        let times = |a: u64, b: u64| (u128::from(a) * u128::from(b) % u128::from(PRIME)) as u64;
        let branches = |node: BddPointer| {
            let on = chances[self.options[self.level(node)]];
            [(PRIME + 1 - on, self.bdd.low_link_of(node).to_index()), (on, self.bdd.high_link_of(node).to_index())]
        };
        let nodes = self.bdd.pointers().skip(2).collect_vec();
        let mut valid_below = vec![0, 1];
        for &node in &nodes {
            valid_below.push(
                branches(node).iter().map(|&(chance, child)| times(chance, valid_below[child])).sum::<u64>() % PRIME,
            );
        }
        let (root, mut reached) = (self.bdd.root_pointer().to_index(), vec![0; valid_below.len()]);
        reached[root] = 1;
        // For each level, the chance of a valid setting once its option is turned on.
        let mut given_on = vec![valid_below[root]; self.options.len()];
        for &node in nodes.iter().rev() {
            let (here, level) = (reached[node.to_index()], self.level(node));
            branches(node)
                .into_iter()
                .for_each(|(chance, child)| reached[child] = (reached[child] + times(here, chance)) % PRIME);
            let change_if_on =
                PRIME + valid_below[self.bdd.high_link_of(node).to_index()] - valid_below[node.to_index()];
            given_on[level] = (given_on[level] + times(here, change_if_on)) % PRIME;
        }
        for (&option, given_on) in self.options.iter().zip(given_on) {
            let on_and_valid = times(chances[option], given_on);
            chances[option] = if on_and_valid == valid_below[root] { 1 } else { on_and_valid };
        }
    }

    /// Whether some valid setting has these literals.
    pub fn allows(&self, literals: &[super::Literal]) -> bool {
        let own = literals.iter().filter_map(|&(option, on)| {
            Some((BddVariable::from_index(self.options.iter().position(|&other| other == option)?), on))
        });
        let wanted: Vec<_> = own.collect();
        let mut is_satisfiable = vec![false, true];
        for node in self.bdd.pointers().skip(2) {
            let open = |on: bool| {
                !wanted.contains(&(self.bdd.var_of(node), !on))
                    && is_satisfiable[self.child(self.level(node), node, on).to_index()]
            };
            is_satisfiable.push(open(false) || open(true));
        }
        is_satisfiable[self.bdd.root_pointer().to_index()]
    }
}

/// Turns formulas into a diagram, or into `None` past the node limit.
struct Builder<'a> {
    variables: &'a BddVariableSet,
    level: &'a dyn Fn(&usize) -> usize,
    limit: usize,
}

impl Builder<'_> {
    fn and(&self, a: &Bdd, b: &Bdd) -> Option<Bdd> {
        Bdd::binary_op_with_limit(self.limit, a, b, op_function::and)
    }

    fn or(&self, a: &Bdd, b: &Bdd) -> Option<Bdd> {
        Bdd::binary_op_with_limit(self.limit, a, b, op_function::or)
    }

    /// Joining halves leaves few operations on large diagrams.
    fn join(&self, parts: &[&Formula], all: bool) -> Option<Bdd> {
        match parts {
            [] => Some(if all { self.variables.mk_true() } else { self.variables.mk_false() }),
            [only] => self.build(only),
            _ => {
                let (first, second) = parts.split_at(parts.len().next_power_of_two() / 2);
                let (first, second) = (self.join(first, all)?, self.join(second, all)?);
                if all { self.and(&first, &second) } else { self.or(&first, &second) }
            }
        }
    }

    fn build(&self, formula: &Formula) -> Option<Bdd> {
        match formula {
            Formula::On(option) => Some(self.variables.mk_var(BddVariable::from_index((self.level)(option)))),
            Formula::Not(inner) => Some(self.build(inner)?.not()),
            Formula::All(parts) => self.join(&parts.iter().collect_vec(), true),
            Formula::Any(parts) => self.join(&parts.iter().collect_vec(), false),
            Formula::AtMostOne(parts) | Formula::ExactlyOne(parts) => {
                let (mut none, mut one) = (self.variables.mk_true(), self.variables.mk_false());
                for part in parts {
                    let on = self.build(part)?;
                    let off = on.not();
                    one = self.or(&self.and(&one, &off)?, &self.and(&none, &on)?)?;
                    none = self.and(&none, &off)?;
                }
                if matches!(formula, Formula::ExactlyOne(_)) { Some(one) } else { self.or(&none, &one) }
            }
        }
    }
}
