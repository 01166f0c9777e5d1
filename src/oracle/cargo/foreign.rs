//! Rules that users already wrote for cargo-all-features and cargo-feature-combinations.

use crate::space::{Definition, Formula, Rule};
use itertools::Itertools;
use serde_json::Value;

const TABLES: [&str; 5] =
    ["cargo-all-features", "cargo-feature-combinations", "cargo-fc", "fc", "feature-combinations"];

/// Adds those rules, and says which keys were taken and which were not understood.
pub fn apply(metadata: &Value, definition: &mut Definition) -> Vec<String> {
    let mut notes = Vec::new();
    for (table, keys) in TABLES.iter().filter_map(|table| Some((table, metadata.get(table)?.as_object()?))) {
        let (taken, left): (Vec<_>, Vec<_>) =
            keys.iter().partition(|(key, value)| take(table, key, value, definition).is_some());
        for (keys, verdict) in [(taken, "rules taken from"), (left, "keys not understood in")] {
            if !keys.is_empty() {
                notes.push(format!(
                    "{verdict} [package.metadata.{table}]: {}",
                    keys.iter().map(|(key, _)| key).format(", ")
                ));
            }
        }
    }
    notes
}

fn names(value: &Value) -> Option<Vec<String>> {
    serde_json::from_value(value.clone()).ok().or_else(|| Some(vec![value.as_str()?.to_owned()]))
}

fn take(table: &str, key: &str, value: &Value, definition: &mut Definition) -> Option<()> {
    let sets = || value.as_array()?.iter().map(names).collect::<Option<Vec<_>>>();
    // Both tools pass over names that do not exist, so such a feature is simply never on.
    let known = definition.features.iter().map(|feature| feature.name.clone()).collect_vec();
    let each = |set: &[String]| {
        set.iter()
            .map(|name| if known.contains(name) { Formula::On(name.clone()) } else { Formula::constant(false) })
            .collect_vec()
    };
    let mut add = |sets: Vec<Vec<String>>, meaning: fn(Vec<Formula<String>>) -> Formula<String>| {
        let sets = sets.into_iter().filter(|set| set.iter().any(|name| known.contains(name)));
        definition.rules.extend(sets.map(|set| Rule {
            text: format!("{key} {} in [package.metadata.{table}]", set.join(",")),
            formula: meaning(each(&set)),
        }));
    };
    match key {
        "skip_feature_sets" | "exclude_feature_sets" => add(sets()?, |parts| !Formula::All(parts)),
        "mutually_exclusive_features" => add(names(value).map(|set| vec![set]).or_else(sets)?, Formula::AtMostOne),
        "denylist" | "exclude_features" => add(vec![names(value)?], |parts| !Formula::Any(parts)),
        // An entry that is itself a list means one of them at least.
        "always_include_features" | "include_features" => {
            let sets = sets()?;
            add(sets.clone(), Formula::Any);
            definition
                .features
                .iter_mut()
                .for_each(|feature| feature.varied |= sets.iter().any(|set| set.contains(&feature.name)));
            definition
                .features
                .iter_mut()
                .for_each(|feature| feature.always |= sets.contains(&vec![feature.name.clone()]));
        }
        "allowlist" | "only_features" | "extra_features" => {
            let listed = names(value)?;
            let keeps_others = key == "extra_features" || listed.is_empty();
            definition
                .features
                .iter_mut()
                .for_each(|feature| feature.varied = listed.contains(&feature.name) || keeps_others && feature.varied);
        }
        // Optional dependencies are not varied here unless asked for.
        "skip_optional_dependencies" if value == true => {}
        _ => return None,
    }
    Some(())
}
