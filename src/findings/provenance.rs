//! When, where and from what a model was made.

use serde::{Deserialize, Serialize};

/// What a reader needs in order to judge whether a model is about their build. It holds no host name and no path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    /// The day in UTC, such as `2027-01-31`.
    pub date: String,
    /// The commit that was checked out. `None` for a table, and outside git.
    pub commit: Option<String>,
    /// Whether tracked files differed from that commit, or there was Rust code that git did not track.
    pub uncommitted_changes: bool,
    /// The first line of `rustc -vV`, and the target. `None` outside a package.
    pub toolchain: Option<String>,
    /// The processors and the operating system.
    pub machine: String,
}
