//! Rules that users already wrote for cargo-all-features and cargo-feature-combinations.

use crate::space::{Definition, Formula, Rule};
use cargo_metadata::Package;
use itertools::Itertools;
use serde_json::Value;
use std::collections::{BTreeSet, HashMap};

const TABLES: [&str; 5] =
    ["cargo-all-features", "cargo-feature-combinations", "cargo-fc", "fc", "feature-combinations"];
const DENYING: [&str; 2] = ["denylist", "exclude_features"];
const ALLOWING: [&str; 2] = ["allowlist", "only_features"];

fn tables(metadata: &Value) -> impl Iterator<Item = (&'static str, &serde_json::Map<String, Value>)> {
    TABLES.into_iter().filter_map(|table| Some((table, metadata.get(table)?.as_object()?)))
}

fn names(value: &Value) -> Option<Vec<String>> {
    serde_json::from_value(value.clone()).ok().or_else(|| Some(vec![value.as_str()?.to_owned()]))
}

/// Whether those tools reach one of the default features only by asking for `default`.
pub fn hides_defaults(package: &Package) -> bool {
    let listed = |keys: [&str; 2]| {
        let lists = tables(&package.metadata).flat_map(|(_, table)| keys.map(|key| table.get(key)));
        lists.flatten().filter_map(names).flatten().collect_vec()
    };
    let (denied, allowed) = (listed(DENYING), listed(ALLOWING));
    let is_asked = |name: &String| !denied.contains(name) && (allowed.is_empty() || allowed.contains(name));
    is_asked(&"default".to_owned()) && !package.features.get("default").into_iter().flatten().all(is_asked)
}

/// Adds those rules, and says which keys changed something and which were not understood.
pub fn apply(metadata: &Value, definition: &mut Definition) -> Vec<String> {
    let outline = |definition: &Definition| {
        let space = definition.build().ok()?;
        Some((space.domain.size().clone(), space.names(&space.defaults), space.options))
    };
    let mut notes = Vec::new();
    for (table, keys) in tables(metadata) {
        let (mut taken, mut unknown) = (Vec::new(), Vec::new());
        // Which features can be asked for comes first, since the rules on sets depend on it.
        for (key, value) in keys.iter().sorted_by_key(|(key, _)| key.contains("_set") || key.starts_with("mutually")) {
            let before = outline(definition);
            match apply_key(table, key, value, definition) {
                None => unknown.push(key),
                Some(()) if outline(definition) != before => taken.push(key),
                Some(()) => {}
            }
        }
        for (keys, verdict) in [(taken, "rules taken from"), (unknown, "keys not understood in")] {
            if !keys.is_empty() {
                notes.push(format!("{verdict} [package.metadata.{table}]: {}", keys.iter().sorted().format(", ")));
            }
        }
    }
    notes
}

/// For each feature, when it must be asked for: it is on, and neither another feature nor `default` turns it on.
/// The other tools' rules are about what is asked for, and pass over names that do not exist.
fn asked_for(definition: &Definition) -> impl Fn(&String) -> Formula<String> + use<> {
    let features = definition.features.clone();
    let implies: HashMap<String, Vec<String>> =
        features.iter().map(|feature| (feature.name.clone(), feature.implies.clone())).collect();
    let turned_on_by = move |start: Vec<String>| {
        let (mut reached, mut open) = (BTreeSet::new(), start);
        while let Some(name) = open.pop() {
            if reached.insert(name.clone()) {
                open.extend(implies.get(&name).into_iter().flatten().cloned());
            }
        }
        reached
    };
    // Where `default` is a feature, it is among those that turn others on.
    let has_default = features.iter().any(|feature| feature.name == "default");
    let defaults = features
        .iter()
        .filter(|feature| feature.default && !has_default)
        .map(|feature| feature.name.clone())
        .collect_vec();
    move |name| {
        if !features.iter().any(|feature| feature.name == *name && feature.varied) {
            return Formula::constant(false);
        }
        let implied_by_it = turned_on_by(vec![name.clone()]);
        let direct =
            features.iter().filter(|other| other.implies.contains(name) && !implied_by_it.contains(&other.name));
        let mut causes = Formula::each(direct.map(|other| other.name.clone()));
        causes.extend(
            turned_on_by(defaults.clone()).contains(name).then(|| Formula::All(Formula::each(defaults.clone()))),
        );
        Formula::All(vec![Formula::On(name.clone()), !Formula::Any(causes)])
    }
}

fn apply_key(table: &str, key: &str, value: &Value, definition: &mut Definition) -> Option<()> {
    let sets = || value.as_array()?.iter().map(names).collect::<Option<Vec<_>>>();
    let rule = |set: &[String], formula| Rule {
        text: format!("{key} {} in [package.metadata.{table}]", set.join(",")),
        formula,
    };
    let asked = asked_for(definition);
    let each_asked = |set: &[String]| set.iter().map(&asked).collect_vec();
    let Definition { features, rules } = definition;
    let any = Formula::Any(Formula::each(features.iter().map(|feature| feature.name.clone())));
    match key {
        "skip_feature_sets" | "exclude_feature_sets" => {
            // cargo-fc takes an empty list for the set with no features.
            let formula = |set: &[String]| if set.is_empty() { any.clone() } else { !Formula::All(each_asked(set)) };
            rules.extend(sets()?.iter().map(|set| rule(set, formula(set))));
        }
        "no_empty_feature_set" => rules.extend(value.as_bool()?.then(|| rule(&[], any))),
        "mutually_exclusive_features" => {
            let sets = names(value).map(|set| vec![set]).or_else(sets)?;
            rules.extend(sets.iter().map(|set| rule(set, Formula::AtMostOne(each_asked(set)))));
        }
        _ if DENYING.contains(&key) => {
            let listed = names(value)?;
            features.iter_mut().for_each(|feature| feature.varied &= !listed.contains(&feature.name));
        }
        // An entry that is itself a list means one of them at least.
        "always_include_features" | "include_features" => {
            for mut set in sets()? {
                set.retain(|name| features.iter().any(|feature| feature.name == *name));
                for feature in features.iter_mut().filter(|feature| set.contains(&feature.name)) {
                    (feature.varied, feature.always) = (true, feature.always || set.len() == 1);
                }
                rules.extend((set.len() > 1).then(|| rule(&set, Formula::Any(Formula::each(set.clone())))));
            }
        }
        _ if ALLOWING.contains(&key) || key == "extra_features" => {
            let listed = names(value)?;
            let keeps_others = key == "extra_features" || listed.is_empty();
            features
                .iter_mut()
                .for_each(|feature| feature.varied = listed.contains(&feature.name) || keeps_others && feature.varied);
        }
        // Optional dependencies are not varied here unless asked for.
        "skip_optional_dependencies" if value == true => {}
        _ => return None,
    }
    Some(())
}
