//! Feature sets and effects in plain words.

use crate::numbers::{percent, quantity, signed};
use crate::space::{Config, Space};
use crate::study::{Effect, Fitted};
use itertools::Itertools;

/// A feature set, or a phrase for the empty one.
pub fn features(space: &Space, config: &Config) -> String {
    some_features(space, config, usize::MAX)
}

pub fn some_features(space: &Space, config: &Config, most: usize) -> String {
    let varied = space.features.iter().filter(|feature| feature.on.as_constant().is_none() && feature.on.holds(config));
    Some(some_of(varied.map(|feature| feature.name.clone()), most))
        .filter(|names| !names.is_empty())
        .unwrap_or_else(|| "no features".into())
}

/// At most `most` names, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = String>, most: usize) -> String {
    let names = names.into_iter().collect_vec();
    let more = if names.len() > most { format!(" and {} more", names.len() - most) } else { String::new() };
    names.iter().take(most).join(", ") + &more
}

pub fn effect_name(space: &Space, effect: &Effect) -> String {
    let along = |on: bool| {
        effect.along.iter().filter(|literal| literal.1 == on).map(|&(option, _)| space.label(option)).collect_vec()
    };
    // The value that a setting replaces needs no second mention of the setting.
    let short = |name: String| {
        space.choice(&name).filter(|_| effect.options.len() == 1).map_or(name.clone(), |(_, value)| value.to_owned())
    };
    let notes = [("with", along(true)), ("instead of", along(false).into_iter().map(short).collect())]
        .into_iter()
        .filter(|(_, names)| !names.is_empty());
    let notes =
        notes.map(|(word, names)| format!(" ({word} {})", some_of(names, 2))).filter(|_| effect.options.len() == 1);
    effect.options.iter().map(|&option| space.label(option)).join(" + ") + &notes.collect::<String>()
}

pub fn change(fitted: &Fitted, change: f64) -> String {
    signed(if fitted.relative { percent(change) } else { quantity(change, &fitted.metric.unit) })
}

/// How a value compares with another, such as "40% less".
pub fn against(value: f64, other: f64, unit: &str) -> String {
    let amount = if other > 0.0 && value > 0.0 {
        percent((value / other - 1.0).abs())
    } else {
        quantity((value - other).abs(), unit)
    };
    format!("{amount} {}", if value < other { "less" } else { "more" })
}

pub fn size_of(what: &str) -> String {
    format!("`size` is that of {what}.")
}
