//! The search for the valid configuration with the highest score.

use super::{Config, Domain};
use itertools::Itertools;
use std::collections::HashSet;

/// The best configurations whose neighbours are scored in each round. More escape local maxima, at that much more work.
const STARTS_PER_ROUND: usize = 3;
/// The runners-up that are kept, in case the best are not allowed. More slow each round's sort.
const MAX_KEPT: usize = 1000;
/// Ends a search that keeps finding small gains.
const MAX_ROUNDS: usize = 24;

impl Domain {
    /// The member with the highest score that is `allowed`, as far as the `candidates` and a local search find it.
    pub fn maximise(
        &self,
        candidates: Vec<Config>,
        allowed: impl Fn(&Config) -> bool,
        score: impl Fn(&[Config]) -> Vec<f64>,
    ) -> Option<(Config, f64)> {
        let rounds = if candidates.len() as f64 >= self.count() { 0 } else { MAX_ROUNDS };
        let ranked = |configs: Vec<Config>| {
            score(&configs).into_iter().zip(configs).sorted_by(|a, b| b.0.total_cmp(&a.0)).collect_vec()
        };
        let (mut scored, mut expanded) = (ranked(candidates), HashSet::new());
        for _ in 0..rounds {
            scored.dedup_by(|a, b| a.1 == b.1);
            let unexpanded = scored.iter().take(STARTS_PER_ROUND).filter(|(_, config)| expanded.insert(config.clone()));
            let starts = unexpanded.cloned().collect_vec();
            let Some((start_score, first)) = starts.first() else { break };
            let neighbours = ranked(starts.iter().flat_map(|(_, start)| self.neighbours(start)).collect());
            let better =
                neighbours.iter().filter(|(score, neighbour)| score > start_score && neighbour.distance(first) <= 2);
            scored.truncate(MAX_KEPT);
            scored.extend(ranked(self.combined_steps(first, better.map(|(_, neighbour)| neighbour))));
            scored.extend(neighbours);
            scored.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
        }
        scored.into_iter().find(|(_, config)| allowed(config)).map(|(score, config)| (config, score))
    }

    /// `start` with the changes of ever more of its neighbours, so that a wide space is not crossed one option a round.
    fn combined_steps<'a>(&self, start: &Config, neighbours: impl Iterator<Item = &'a Config>) -> Vec<Config> {
        let mut path = vec![start.clone()];
        for neighbour in neighbours {
            let changed = (0..self.width()).filter(|&option| neighbour.has(option) != start.has(option));
            let changes = changed.map(|option| (option, neighbour.has(option))).collect_vec();
            path.extend(self.step(&path[path.len() - 1], &changes));
        }
        // The first two are `start` and a neighbour, which are scored already.
        path.into_iter().skip(2).collect()
    }
}
