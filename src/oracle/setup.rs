//! `--setup`. The two sides of a gate may set up one place, so each must run it again after the other has.

use super::process::{FileStamp, Invocation, RunOptions, stamp};
use crate::attempt::{Attempt, Failure, Stage};
use crate::error::{Result, refuse};
use crate::oracle::inputs::Inputs;
use crate::oracle::inputs::listing::files_at;
use crate::space::Config;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

/// How many changes of side are watched. Looking at the shared places costs time, and a fault shows at once.
const WATCHED_SIDE_CHANGES: usize = 4;

/// What the setups of all sides have done.
#[derive(Default)]
pub struct SetupLog {
    /// The places that the commands name, and that neither side has to itself.
    shared: Vec<PathBuf>,
    /// The side that set up last, and its configuration if that went well.
    last: Option<(String, Option<Config>)>,
    /// The files in `shared` that it wrote.
    written: Vec<PathBuf>,
    side_changes: usize,
}

impl SetupLog {
    pub fn new(shared: Vec<PathBuf>) -> Rc<RefCell<SetupLog>> {
        Rc::new(RefCell::new(SetupLog { shared, ..SetupLog::default() }))
    }

    fn stamps(&self) -> BTreeMap<PathBuf, FileStamp> {
        let files =
            self.shared.iter().filter(|_| self.side_changes < WATCHED_SIDE_CHANGES).flat_map(|path| files_at(path));
        files.filter(|path| path.is_file()).filter_map(|path| Some((path.clone(), stamp(&path)?))).collect()
    }
}

pub struct Setup {
    pub script: String,
    pub side: String,
    pub log: Rc<RefCell<SetupLog>>,
    pub inputs: Inputs,
}

impl Setup {
    /// Runs the setup, unless the last one was this side's for this configuration.
    pub fn ensure(
        &self,
        config: &Config,
        invocation: impl Fn(&str) -> Invocation,
        deadline: Option<Instant>,
    ) -> Result<Attempt<()>> {
        let log = &mut *self.log.borrow_mut();
        let done = Some((self.side.clone(), Some(config.clone())));
        if log.last == done {
            return Ok(Ok(()));
        }
        let earlier = log.last.replace((self.side.clone(), None));
        let before = log.stamps();
        let finished = invocation(&self.script).run(RunOptions::for_build(deadline))?;
        self.inputs.add_set_up_files();
        let written: Vec<PathBuf> = log
            .stamps()
            .into_iter()
            .filter(|(path, now)| before.get(path) != Some(now))
            .map(|(path, _)| path)
            .collect();
        let by_other_side = std::mem::replace(&mut log.written, written);
        if let Err(failure) = finished.succeeded() {
            return Ok(Err(Failure { stage: Stage::Run, reason: format!("--setup: {}", failure.reason), ..failure }));
        }
        if earlier.is_some_and(|(side, _)| side != self.side) {
            if let Some(path) =
                by_other_side.first().filter(|_| log.written.is_empty() && log.side_changes < WATCHED_SIDE_CHANGES)
            {
                refuse!(
                    "--setup wrote {} for one revision and left it as it was for the other, so both would run the \
                     same thing; have it write inside the repository, or write anew each time",
                    path.display()
                );
            }
            log.side_changes += 1;
        }
        log.last = done;
        Ok(Ok(()))
    }
}
