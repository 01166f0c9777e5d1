//! What the shards of a study and of the gate have in common.

use crate::fingerprint::Fingerprint;
use crate::ledger::Plan;
use crate::measure::ShardId;
use crate::store::journal::{self, Header};
use std::path::PathBuf;

/// The parts of a shard's fingerprint that a merged job does not have. Only the first differs between its shards.
const SHARE: &str = "share";
const SEED: &str = "seed";
const SETTINGS: &str = "settings";

/// A share that has been measured.
pub struct Shard {
    pub id: ShardId,
    /// The configurations that it measured or compared.
    pub measured: usize,
    /// The folder to pass to [`merge`](super::merge).
    pub out_dir: PathBuf,
}

/// The header of a shard's journal, from that of the whole job. A study has a plan, and the gate none.
pub(super) fn shard_header(whole: Header, shard_id: ShardId, seed: u64, settings: &str, plan: Option<Plan>) -> Header {
    let ShardId { index, count } = shard_id;
    let fingerprint = whole
        .fingerprint
        .with(SHARE, index.to_string())
        .with(SEED, seed.to_string())
        .with(SETTINGS, format!("{count} {settings}"));
    Header { fingerprint, shard: Some(journal::Shard { index, count, plan }), ..whole }
}

/// What all shards of a job agree on.
pub(super) fn common_fingerprint(shard: &Header) -> Fingerprint {
    shard.fingerprint.on_any_machine().without(SHARE)
}

pub(super) fn merged_fingerprint(shard: &Header) -> Fingerprint {
    common_fingerprint(shard).without(SEED).without(SETTINGS)
}
