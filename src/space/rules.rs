//! The rules that users give, in cargo-hack's words.

use super::{Definition, Formula, Rule};
use crate::error::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// Which features vary, and which sets of them are valid. Each text is a list of names, or a rule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Rules {
    /// Features that are always on
    pub features: Vec<String>,
    /// Vary only these; DEP/FEATURE names a feature of a direct dependency
    pub include_features: Vec<String>,
    /// Do not vary these; they are on only where another feature turns them on
    pub exclude_features: Vec<String>,
    /// Features that go on and off together
    pub group_features: Vec<String>,
    /// Features of which at most one is on
    pub mutually_exclusive_features: Vec<String>,
    /// Features of which at least one is on
    pub at_least_one_of: Vec<String>,
    /// Any rule, such as 'simd -> (std & !tiny)'
    pub constraint: Vec<String>,
}

/// The names in lists that are separated by commas or spaces.
pub fn split_names(lists: &[String]) -> impl Iterator<Item = &str> {
    split_among(lists, |_| false)
}

/// The same where a name may have spaces, as a table's column may.
pub fn split_among(lists: &[String], is_name: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
    let pieces = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
    pieces
        .flat_map(move |piece| piece.splitn(if is_name(piece) { 1 } else { usize::MAX }, ' '))
        .filter(|name| !name.is_empty())
}

impl Rules {
    /// Every name that the rules mention.
    pub(crate) fn mentioned(&self) -> Result<Vec<String>> {
        let lists = [
            &self.features,
            &self.include_features,
            &self.exclude_features,
            &self.group_features,
            &self.mutually_exclusive_features,
            &self.at_least_one_of,
        ];
        let mut names: Vec<String> =
            lists.into_iter().flat_map(|lists| split_names(lists)).map(str::to_owned).collect();
        for text in &self.constraint {
            names.extend(super::parse_rule(text)?.variables().into_iter().cloned());
        }
        Ok(names)
    }

    pub(crate) fn apply(&self, mut definition: Definition) -> Result<Definition> {
        let spaced = definition
            .features
            .iter()
            .map(|feature| feature.name.clone())
            .filter(|name| name.contains(' '))
            .collect_vec();
        let names = |lists| split_among(lists, |piece| spaced.iter().any(|name| name == piece));
        if !self.include_features.is_empty() {
            definition.features.iter_mut().for_each(|feature| feature.varied = false);
        }
        for name in names(&self.include_features) {
            definition.feature(name)?.varied = true;
        }
        let has_default = definition.feature("default").is_ok();
        let is_real = |name: &&str| has_default || *name != "default";
        for name in names(&self.exclude_features).filter(is_real) {
            definition.feature(name)?.varied = false;
        }
        for name in names(&self.features) {
            if is_real(&name) {
                definition.feature(name)?.always = true;
            } else {
                definition.features.iter_mut().for_each(|feature| feature.always |= feature.default);
            }
        }
        type Combine = fn(Vec<Formula<String>>) -> Formula<String>;
        let together: Combine = |parts| Formula::Any(vec![Formula::All(parts.clone()), !Formula::Any(parts)]);
        let groups: [(_, _, Combine); 3] = [
            ("group-features", &self.group_features, together),
            ("mutually-exclusive-features", &self.mutually_exclusive_features, Formula::AtMostOne),
            ("at-least-one-of", &self.at_least_one_of, Formula::Any),
        ];
        for (flag, lists, combine) in groups {
            for list in lists.chunks(1) {
                let formula = combine(Formula::each(names(list).unique().map(str::to_owned)));
                definition.rules.push(Rule { text: format!("{flag} {}", names(list).format(",")), formula });
            }
        }
        self.constraint.iter().try_fold(definition, |definition, text| definition.rule(text))
    }
}
