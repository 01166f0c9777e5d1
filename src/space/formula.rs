//! Boolean formulas over variables of any type.

use super::{Config, Literal};
use serde::{Deserialize, Serialize};

/// An empty `All` is true, and an empty `Any` is false.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Formula<V = usize> {
    On(V),
    Not(Box<Formula<V>>),
    All(Vec<Formula<V>>),
    Any(Vec<Formula<V>>),
    AtMostOne(Vec<Formula<V>>),
    ExactlyOne(Vec<Formula<V>>),
}

/// A rule, with the words in which the user gave it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    pub text: String,
    pub formula: Formula<String>,
}

impl<V> std::ops::Not for Formula<V> {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Formula::Not(inner) => *inner,
            other => Formula::Not(Box::new(other)),
        }
    }
}

impl<V> Formula<V> {
    pub fn constant(value: bool) -> Self {
        if value { Formula::All(vec![]) } else { Formula::Any(vec![]) }
    }

    pub fn literal(variable: V, on: bool) -> Self {
        if on { Formula::On(variable) } else { !Formula::On(variable) }
    }

    pub fn each(variables: impl IntoIterator<Item = V>) -> Vec<Self> {
        variables.into_iter().map(Formula::On).collect()
    }

    pub fn implies(self, other: Self) -> Self {
        Formula::Any(vec![!self, other])
    }

    pub fn as_constant(&self) -> Option<bool> {
        match self {
            Formula::All(parts) if parts.is_empty() => Some(true),
            Formula::Any(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    /// Replaces each variable by a formula, and folds the constants away.
    pub fn substitute<W>(&self, replace: &impl Fn(&V) -> Formula<W>) -> Formula<W> {
        let each = |parts: &[Self]| -> Vec<_> { parts.iter().map(|part| part.substitute(replace)).collect() };
        match self {
            Formula::On(variable) => replace(variable),
            Formula::Not(inner) => {
                let inner = inner.substitute(replace);
                inner.as_constant().map_or(!inner, |value| Formula::constant(!value))
            }
            Formula::AtMostOne(parts) => Formula::AtMostOne(each(parts)),
            Formula::ExactlyOne(parts) => Formula::ExactlyOne(each(parts)),
            Formula::All(parts) | Formula::Any(parts) => {
                let neutral = matches!(self, Formula::All(_));
                let mut parts = each(parts);
                parts.retain(|part| part.as_constant() != Some(neutral));
                if parts.iter().any(|part| part.as_constant().is_some()) {
                    Formula::constant(!neutral)
                } else if parts.len() == 1 {
                    parts.remove(0)
                } else if neutral {
                    Formula::All(parts)
                } else {
                    Formula::Any(parts)
                }
            }
        }
    }

    /// Every mention of a variable.
    pub fn variables(&self) -> Vec<&V> {
        match self {
            Formula::On(variable) => vec![variable],
            Formula::Not(inner) => inner.variables(),
            Formula::All(parts) | Formula::Any(parts) | Formula::AtMostOne(parts) | Formula::ExactlyOne(parts) => {
                parts.iter().flat_map(Formula::variables).collect()
            }
        }
    }

    /// Formulas that together say the same, as small as they come.
    pub fn conjuncts(self) -> Vec<Self> {
        match self {
            Formula::All(parts) => parts.into_iter().flat_map(Formula::conjuncts).collect(),
            other => vec![other],
        }
    }
}

impl Formula {
    pub fn all_of(literals: &[Literal]) -> Self {
        Formula::All(literals.iter().map(|&(option, on)| Formula::literal(option, on)).collect())
    }

    pub fn as_literal(&self) -> Option<Literal> {
        match self {
            Formula::On(variable) => Some((*variable, true)),
            Formula::Not(inner) => inner.as_literal().map(|(variable, on)| (variable, !on)),
            _ => None,
        }
    }

    pub fn holds(&self, config: &Config) -> bool {
        match self {
            Formula::On(option) => config.has(*option),
            Formula::Not(inner) => !inner.holds(config),
            Formula::All(parts) => parts.iter().all(|part| part.holds(config)),
            Formula::Any(parts) => parts.iter().any(|part| part.holds(config)),
            Formula::AtMostOne(parts) => parts.iter().filter(|part| part.holds(config)).count() <= 1,
            Formula::ExactlyOne(parts) => parts.iter().filter(|part| part.holds(config)).count() == 1,
        }
    }
}
