//! Finds out what a model should record about where it came from.

use super::Subject;
use crate::error::Result;
use crate::findings::Provenance;
use crate::oracle::{head_commit, machine};
use std::time::SystemTime;

impl Provenance {
    /// Today on this machine, from no commit and no toolchain.
    pub(crate) fn here_and_now() -> Provenance {
        Provenance {
            date: format!("{:.10}", humantime::format_rfc3339(SystemTime::now()).to_string()),
            commit: None,
            uncommitted_changes: false,
            toolchain: None,
            machine: machine::description(),
        }
    }
}

impl Subject {
    /// It is taken before measuring, since a commit may be made meanwhile.
    pub fn provenance(&self) -> Result<Provenance> {
        let head = (!self.space.is_table()).then(|| head_commit(&self.place.root)).flatten();
        let (commit, has_changes) = head.unzip();
        let toolchain = self.project().map(|project| {
            let version = project.rustc_version()?.lines().next().unwrap_or_default();
            project.platform().map(|platform| format!("{version} for {}", platform.triple))
        });
        Ok(Provenance {
            commit,
            uncommitted_changes: has_changes == Some(true),
            toolchain: toolchain.transpose()?,
            ..Provenance::here_and_now()
        })
    }
}
