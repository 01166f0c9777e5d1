//! The search for the valid configuration with the highest score.

use super::{Config, Domain};
use itertools::Itertools;
use std::collections::HashSet;

/// The leaders whose neighbours are scored in each round, and the runners-up that are kept.
const STARTS: usize = 3;
const KEPT: usize = 1000;
const MOST_ROUNDS: usize = 24;

impl Domain {
    /// The member with the highest score that is `allowed`, as far as a survey of members and a local search find it.
    pub fn maximise(
        &self,
        candidates: Vec<Config>,
        allowed: impl Fn(&Config) -> bool,
        score: impl Fn(&[Config]) -> Vec<f64>,
    ) -> Option<(Config, f64)> {
        let rounds = if candidates.len() as f64 >= self.count() { 0 } else { MOST_ROUNDS };
        let ranked = |configs: Vec<Config>| {
            score(&configs).into_iter().zip(configs).sorted_by(|a, b| b.0.total_cmp(&a.0)).collect_vec()
        };
        let (mut scored, mut expanded) = (ranked(candidates), HashSet::new());
        for _ in 0..rounds {
            scored.dedup_by(|a, b| a.1 == b.1);
            let leaders = scored.iter().take(STARTS).filter(|(_, config)| expanded.insert(config.clone()));
            let starts = leaders.cloned().collect_vec();
            let Some((level, first)) = starts.first() else { break };
            let around = ranked(starts.iter().flat_map(|(_, start)| self.neighbours(start)).collect());
            let better = around.iter().filter(|(score, near)| score > level && near.distance(first) <= 2);
            scored.truncate(KEPT);
            scored.extend(ranked(self.leaps(first, better.map(|(_, near)| near))));
            scored.extend(around);
            scored.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
        }
        scored.into_iter().find(|(_, config)| allowed(config)).map(|(score, config)| (config, score))
    }

    /// `start` with the changes of ever more of its neighbours, so that a wide space is not crossed one option a round.
    fn leaps<'a>(&self, start: &Config, neighbours: impl Iterator<Item = &'a Config>) -> Vec<Config> {
        let mut path = vec![start.clone()];
        for near in neighbours {
            let changed = (0..self.width()).filter(|&option| near.has(option) != start.has(option));
            path.extend(
                self.step(&path[path.len() - 1], &changed.map(|option| (option, near.has(option))).collect_vec()),
            );
        }
        path.into_iter().skip(2).collect()
    }
}
