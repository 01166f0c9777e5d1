//! Recodes choices between numbers, such as `level=1` to `level=9`, so that neighbouring values count as alike.

use crate::space::{Config, Space};
use itertools::Itertools;

/// The ends of a longer ladder would be so far apart that a search spent its builds on them.
const MOST_RUNGS: usize = 10;

/// Options of which at most one is on and whose names end in numbers, each group in the order of its numbers.
pub struct Ladders {
    groups: Vec<Vec<usize>>,
}

impl Ladders {
    pub fn of(space: &Space) -> Ladders {
        let numbered = space.options.iter().enumerate().filter_map(|(option, names)| {
            let stem = names[0].trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
            Some((stem, (names[0][stem.len()..].parse::<f64>().ok()?, option)))
        });
        let in_order = |group: Vec<(f64, usize)>| {
            group.into_iter().sorted_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, option)| option).collect_vec()
        };
        let is_choice = |group: &Vec<usize>| {
            (3..=MOST_RUNGS).contains(&group.len())
                && group.iter().array_combinations().all(|[&a, &b]| !space.domain.allows(&[(a, true), (b, true)]))
        };
        Ladders { groups: numbered.into_group_map().into_values().map(in_order).filter(is_choice).collect() }
    }

    /// The configuration in which each value's option stands for "this value or a greater one".
    pub fn climb(&self, config: &Config) -> Config {
        let mut recoded = config.clone();
        for group in &self.groups {
            let rung = group.iter().position(|&option| config.has(option)).unwrap_or(0);
            group[..rung].iter().for_each(|&option| recoded.set(option, true));
        }
        recoded
    }
}
