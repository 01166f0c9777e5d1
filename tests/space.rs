//! Counting, sampling and the meaning of rules, held against brute force.

use cargo_fourier::internals::{dimacs, parse_rule, stream};
use cargo_fourier::{Config, Definition, Domain, Formula};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use statrs::distribution::{ChiSquared, ContinuousCDF};
use std::collections::BTreeSet;

const WIDTH: usize = 7;

fn formula() -> impl Strategy<Value = Formula> {
    (0..WIDTH, any::<bool>()).prop_map(|(option, on)| Formula::literal(option, on)).prop_recursive(3, 12, 4, |inner| {
        let parts = || prop::collection::vec(inner.clone(), 1..4);
        prop_oneof![
            3 => parts().prop_map(Formula::Any),
            1 => parts().prop_map(|parts| !Formula::All(parts)),
            1 => parts().prop_map(Formula::AtMostOne),
            1 => parts().prop_map(Formula::ExactlyOne),
        ]
    })
}

fn cube() -> impl Iterator<Item = Config> {
    (0..1 << WIDTH).map(|bits| Config::from_fn(WIDTH, |option| bits >> option & 1 == 1))
}

fn valid(rules: &[Formula]) -> Vec<Config> {
    cube().filter(|config| rules.iter().all(|rule| rule.holds(config))).sorted().collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_domain_holds_exactly_the_valid_configurations(rules in prop::collection::vec(formula(), 0..5), wanted in 0..1usize << WIDTH) {
        let (domain, valid) = (Domain::from_rules(WIDTH, rules.clone()).unwrap(), valid(&rules));
        prop_assert_eq!(domain.count(), valid.len() as f64);
        prop_assert_eq!(&domain.list(usize::MAX).unwrap().into_iter().sorted().collect_vec(), &valid);
        let wanted = cube().nth(wanted).unwrap();
        let nearest = domain.nearest(&wanted).filter(|config| valid.contains(config));
        prop_assert_eq!(nearest.map(|config| config.distance(&wanted)), valid.iter().map(|config| config.distance(&wanted)).min());
        if let Some(start) = valid.first() {
            let is_near = |other: &&Config| match other.distance(start) {
                2 => !valid.iter().any(|between| between.distance(start) == 1 && between.distance(other) == 1),
                distance => distance == 1,
            };
            let near = valid.iter().filter(is_near).cloned().collect_vec();
            for domain in [&domain, &Domain::from_list(WIDTH, valid.clone())] {
                prop_assert_eq!(&domain.neighbours(start).into_iter().sorted().collect_vec(), &near);
            }
        }
        let pair = [(0, wanted.has(0)), (3, wanted.has(3))];
        prop_assert_eq!(domain.allows(&pair), valid.iter().any(|config| config.meets(&pair)));
    }

    #[test]
    fn samples_are_uniform(rules in prop::collection::vec(formula(), 1..4)) {
        let (domain, valid) = (Domain::from_rules(WIDTH, rules.clone()).unwrap(), valid(&rules));
        prop_assume!(valid.len() > 1);
        let mut random = stream(0, "test", 0);
        let counts = (0..50 * valid.len()).map(|_| domain.sample(&mut random)).counts();
        prop_assert_eq!(&counts.keys().cloned().sorted().collect_vec(), &valid);
        let statistic: f64 = counts.values().map(|&count| (count as f64 - 50.0).powi(2) / 50.0).sum();
        prop_assert!(ChiSquared::new(valid.len() as f64 - 1.0).unwrap().sf(statistic) > 1e-5);
    }

    #[test]
    fn options_stand_for_the_feature_sets_that_cargo_can_build(edges in prop::collection::vec((0..WIDTH, 0..WIDTH), 0..8), roles in prop::collection::vec(0..6, WIDTH)) {
        let mut definition = Definition::of((0..WIDTH).map(|feature| feature.to_string()));
        edges.iter().for_each(|&(from, to)| definition.features[from].implies.push(to.to_string()));
        definition.features.iter_mut().zip(&roles).for_each(|(feature, &role)| (feature.always, feature.varied) = (role == 0, role > 1));
        let closed = |asked: Config| {
            let mut on: BTreeSet<usize> = (0..WIDTH).filter(|&feature| roles[feature] == 0 || roles[feature] > 1 && asked.has(feature)).collect();
            (0..WIDTH).for_each(|_| on.extend(edges.iter().filter(|(from, _)| on.contains(from)).map(|(_, to)| *to).collect_vec()));
            on.iter().map(usize::to_string).collect_vec()
        };
        let space = definition.build().unwrap();
        let configs = space.domain.list(usize::MAX).unwrap();
        prop_assert_eq!(configs.iter().map(|config| space.names(config)).sorted().collect_vec(), cube().map(closed).unique().sorted().collect_vec());
        prop_assert!(configs.iter().all(|config| space.config(&space.names(config)).unwrap() == *config));
        let sides = (0..space.width()).map(|option| configs.iter().map(|config| config.has(option)).collect_vec()).collect_vec();
        prop_assert!(sides.iter().all_unique() && sides.iter().all(|side| !side.iter().all_equal()));
    }

    #[test]
    fn a_rule_means_the_same_as_text_and_as_dimacs(clauses in prop::collection::vec(prop::collection::vec((0..WIDTH, any::<bool>()), 1..4), 1..6)) {
        let written = |sign: &str, or: &str| clauses.iter().map(|clause| clause.iter().map(|&(option, on)| format!("{}{}", if on { "" } else { sign }, option + 1)).join(or)).collect_vec();
        let from_text = Definition::of((1..=WIDTH).map(|name| name.to_string())).rule(&format!("({})", written("!", " | ").join(")&("))).unwrap();
        let from_dimacs = dimacs::parse(&format!("p cnf {WIDTH} {}\n{} 0\n", clauses.len(), written("-", " ").join(" 0\r\n"))).unwrap();
        let count = cube().filter(|config| clauses.iter().all(|clause| clause.iter().any(|&literal| config.meets(&[literal])))).count();
        for definition in [from_text, from_dimacs] {
            prop_assert_eq!(definition.build().map_or(0.0, |space| space.domain.count()), count as f64);
        }
    }
}

#[test]
fn operators_bind_as_in_rust_and_names_may_look_like_them() {
    let count =
        |rule: &str| Definition::of(["a", "b-", "c++20", "or"]).rule(rule).unwrap().build().unwrap().domain.count();
    assert_eq!(count("a | b- & c++20"), 10.0);
    assert_eq!(count("a->b-"), 12.0);
    assert_eq!(count("not a and (b- || !!c++20)"), 6.0);
    assert_eq!(count("a <-> \"or\""), 8.0);
    assert_eq!(count("a ^ b- & c++20"), 8.0);
}

#[test]
fn limits_refuse_deep_rules_and_tangled_models() {
    let deep = format!("{}a{}", "(".repeat(10_000), ")".repeat(10_000));
    assert!(parse_rule(&deep).unwrap_err().to_string().contains("deeper than the limit"));
    assert!(dimacs::parse("p cnf 999999999 1\n1 0").unwrap_err().to_string().contains("limits"));
    let mut random = stream(0, "tangle", 0);
    let clause = |_| Formula::Any(Formula::each(rand::seq::index::sample(&mut random, 300, 3)));
    assert!(Domain::from_rules(300, (0..900).map(clause).collect()).unwrap_err().to_string().contains("too tangled"));
}
