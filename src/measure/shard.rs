//! One job on many machines: each measures its share of one order of draws.

use crate::error::{Error, Result};
use crate::progress::Status;
use itertools::Itertools;
use std::hash::Hash;

/// Larger batches share more reference runs, and smaller ones lose less work to a time limit.
const BATCH: usize = 8;
const MOST_SHARDS: usize = 10_000;

/// Which shard this is, and so which share of the draws it takes. It is written `M/N`, with M from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ShardId {
    /// From 0.
    pub(crate) index: usize,
    pub(crate) count: usize,
}

impl ShardId {
    /// Shard `number` of `count`, from 1.
    pub fn new(number: usize, count: usize) -> Result<ShardId> {
        let is_valid = (1..=count).contains(&number) && count <= MOST_SHARDS;
        is_valid.then(|| ShardId { index: number - 1, count }).ok_or_else(not_a_shard)
    }

    /// Measures `first` and then this share of `draws`, in batches, leaving out what is in `done`.
    /// Gives how many the share holds.
    pub(crate) fn measure<T: Clone + Eq + Hash>(
        self,
        first: Vec<T>,
        draws: &[T],
        done: &[T],
        mut measure_batch: impl FnMut(&[T], Status) -> Result<()>,
    ) -> Result<usize> {
        let own_draws = draws.iter().skip(self.index).step_by(self.count).cloned();
        let open = first.into_iter().chain(own_draws).unique().filter(|item| !done.contains(item)).collect_vec();
        let expected = done.len() + open.len();
        for (number, batch) in open.chunks(BATCH).enumerate() {
            let tried = done.len() + number * BATCH;
            measure_batch(batch, Status { tried, expected, note: "measuring this shard's share".into() })?;
        }
        Ok(expected)
    }
}

fn not_a_shard() -> Error {
    Error::Input("expected M/N with M from 1 to N and N at most 10,000, such as 2/4".into())
}

impl std::str::FromStr for ShardId {
    type Err = Error;

    fn from_str(text: &str) -> Result<ShardId> {
        let (number, count) = text.split_once('/').ok_or_else(not_a_shard)?;
        let parse = |text: &str| text.parse().map_err(|_| not_a_shard());
        ShardId::new(parse(number)?, parse(count)?)
    }
}

impl std::fmt::Display for ShardId {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}/{}", self.index + 1, self.count)
    }
}
