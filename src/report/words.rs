//! Feature sets and effects in plain words.

use crate::findings::{Effect, Fitted};
use crate::numbers::{count, percent, quantity, signed, some_of};
use crate::space::{Config, Space};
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

pub fn size_of_sentence(what: &str) -> String {
    format!("`size` is that of {what}.")
}

/// A command to paste into a shell, with quotes only where they are needed.
pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_,./+=%:".contains(c));
    let quote = |word: &str| {
        if is_plain(word) { word.to_owned() } else { shlex::try_quote(word).unwrap_or_default().into_owned() }
    };
    itertools::join(words.into_iter().map(|word| quote(word.as_ref())), " ")
}

pub fn defaults_name(space: &Space) -> &'static str {
    if space.has_defaults { "the defaults" } else { "the set nearest to the defaults" }
}

/// Such as "97 measured, 20 of them in an earlier run".
pub fn measured(in_all: usize, reused: usize) -> String {
    let earlier = if reused > 0 { format!(", {} of them in an earlier run", count(reused)) } else { String::new() };
    format!("{} measured{earlier}", count(in_all))
}
