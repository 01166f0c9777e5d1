//! The base of a gate, set up so that it differs from the working tree only in the change.

use crate::attempt::Stage;
use crate::error::{At, Error, Result, refuse};
use crate::measure::Meter;
use crate::oracle::attempt_in_full;
use crate::oracle::checkout::Checkout;
use crate::oracle::inputs::listing::is_machine_code;
use crate::oracle::inputs::{Inputs, mentions};
use crate::oracle::process::check_interrupt;
use crate::oracle::setup::SetupLog;
use crate::progress::Observer;
use crate::subject::{Side, Subject};
use itertools::Itertools;
use std::path::{Path, PathBuf};
use std::time::Instant;

pub struct BaseSubject {
    pub subject: Subject,
    /// A table has none.
    pub checkout: Option<Checkout>,
}

/// Where a path leads, though its last parts may not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let existing = path.ancestors().find_map(|dir| Some(dir.canonicalize().ok()?.join(path.strip_prefix(dir).ok()?)));
    existing.unwrap_or_else(|| path.into()).components().collect()
}

impl BaseSubject {
    pub fn of_table(table: &Path, new: &Subject, observer: &Observer) -> Result<BaseSubject> {
        let mut settings = new.settings.clone();
        settings.subject.table = Some(table.into());
        Ok(BaseSubject { subject: Subject::open(settings, &[], observer)?, checkout: None })
    }

    /// Also gives back `new`, with a temporary folder of its own.
    pub fn of_revision(revision: &str, new: Subject) -> Result<(BaseSubject, Subject)> {
        let work_dir = new.project().map_or(Ok(new.place.root.clone()), |project| project.work_dir())?;
        let checkout = Checkout::create(&new.place.root, revision, &work_dir)?;
        check_command(&new, &checkout)?;
        if let Some(project) = new.project() {
            if !checkout.tracks(project.package.manifest_path.as_ref()) {
                refuse!(
                    "git does not track {}, so there is no earlier revision of it to compare with",
                    project.package.manifest_path
                );
            }
            let lockfile = checkout.counterpart(project.workspace_root()).join("Cargo.lock");
            if !lockfile.exists() && lockfile.with_file_name("Cargo.toml").exists() {
                std::fs::copy(project.lockfile(), &lockfile).at(&lockfile)?;
            }
        }
        let [of_base, of_new] = checkout.environments(&new.place.root, &new.place.environment)?;
        let subject = new
            .in_checkout(&checkout, of_base)
            .map_err(|error| Error::Input(format!("in the base, {revision}: {error}")))?;
        let base = BaseSubject { subject: subject.ready_to_measure()?, checkout: Some(checkout) };
        Ok((base, new.with_environment(of_new)))
    }

    /// An ignored file that is newer than the change may be a cache of it, or made from it. So the base first runs
    /// once without such files, and gets copies only of those that it does not make.
    pub fn settle_ignored_files(
        &mut self,
        new: &Subject,
        deadline: Option<Instant>,
        observer: &Observer,
    ) -> Result<()> {
        if self.checkout.as_ref().is_some_and(Checkout::lacks_recent_files) {
            let [side, _] = self.sides(new);
            let mut oracle = self.subject.oracle(&self.subject.inputs()?, side, observer)?;
            let mut meter = Meter::new([oracle.as_mut() as _], deadline);
            let _ = attempt_in_full(meter.oracle(0), &self.subject.space.defaults, Stage::Run);
            check_interrupt()?;
        }
        self.checkout.as_mut().map_or(Ok(()), Checkout::add_recent_files)
    }

    /// Refuses a base that has read a changed file from the working tree.
    pub fn check_apart(&self, inputs: &Inputs) -> Result<()> {
        self.checkout.as_ref().map_or(Ok(()), |checkout| checkout.check_apart(inputs))
    }

    /// Refuses a pass that may rest on both sides having run the same generated or prebuilt code.
    pub fn check_pass(&self, inputs: &Inputs) -> Result<()> {
        let flags = &self.subject.settings.subject;
        let borrowed =
            self.checkout.as_ref().and_then(|checkout| checkout.borrowed_code(inputs, flags.command.is_some()));
        if let Some(path) = borrowed.filter(|_| flags.setup.is_none()) {
            refuse!(
                "{} is not in git and may have been made from the change, yet both sides used it; have a build script \
                 or --setup make it, or keep it outside the repository if it does not depend on the sources",
                path.display()
            );
        }
        Ok(())
    }

    /// The base's side, and the new revision's.
    pub fn sides(&self, new: &Subject) -> [Side; 2] {
        let named = |subject: &Subject| {
            let named = subject.shell_mentions().flat_map(|named| [named.paths, named.written].concat()).collect_vec();
            let in_scripts =
                named.iter().map(|script| mentions::in_file(&subject.place.root, script, &subject.place.environment));
            let in_scripts = in_scripts.flat_map(|named| [named.paths, named.written].concat()).collect_vec();
            named.iter().chain(&in_scripts).map(|path| resolved(path)).unique().collect_vec()
        };
        let of_base = named(&self.subject);
        let is_shared = |path: &PathBuf| of_base.contains(path) && !new.place.root.starts_with(path);
        let setups = SetupLog::new(named(new).into_iter().filter(is_shared).collect());
        let [of_base, of_new] = self.changed_sources(new).map_or([None, None], |paths| paths.map(Some));
        let identity_salt = if of_base.is_some() { "" } else { "base" };
        let new = Side { setups, changed_files: of_new.unwrap_or_default(), ..Side::working_tree() };
        [Side { name: "base", identity_salt, changed_files: of_base.unwrap_or_default(), ..new.clone() }, new]
    }

    /// The files that differ, on each side, if all that they can do shows in the program's code or in its opening them.
    /// A program may look for any other file without opening it, and a build script may write anywhere.
    fn changed_sources(&self, new: &Subject) -> Option<[Vec<PathBuf>; 2]> {
        let Some(checkout) = &self.checkout else { return Some(Default::default()) };
        let both = checkout.changes.keys().map(|path| {
            let sides @ [_, in_new] = &checkout.on_both_sides(path);
            let is_edited_source = path.extension() == Some("rs".as_ref()) && sides.iter().all(|path| path.is_file());
            (is_edited_source && !new.project()?.may_run_while_building(in_new))
                .then(|| (sides[0].clone(), in_new.clone()))
        });
        both.collect::<Option<(Vec<PathBuf>, Vec<PathBuf>)>>().map(Into::into)
    }
}

/// Refuses a command that would run one build on both sides.
fn check_command(new: &Subject, checkout: &Checkout) -> Result<()> {
    let Some(command) = &new.settings.subject.command else { return Ok(()) };
    let program = mentions::in_shell(&new.place.root, command, &vec![])
        .paths
        .into_iter()
        .find_map(|path| path.canonicalize().ok());
    let target_dir = new.project().map(|project| project.metadata.target_directory.as_std_path());
    let is_built_here =
        |path: &PathBuf| path.starts_with(&checkout.repository) || target_dir.is_some_and(|dir| path.starts_with(dir));
    let is_first_word = command.split_whitespace().next().is_some_and(|word| word.contains('/'));
    let prebuilt = program
        .filter(|path| is_first_word && is_built_here(path) && !checkout.tracks(path))
        .filter(|path| is_machine_code(path));
    if let Some(path) = prebuilt.filter(|_| new.settings.subject.setup.is_none()) {
        refuse!(
            "{} is not in git, so both sides would run the same build of it; pass --setup with the command that builds \
             it, or `--setup true` if it is only a tool",
            path.display()
        );
    }
    let is_old = new.project().is_some_and(|project| project.metadata.build_directory.is_none());
    if let Some(dir) = target_dir.filter(|dir| is_old && !dir.starts_with(&checkout.repository)) {
        refuse!(
            "both sides would build in {}, and Cargo before 1.91 cannot keep them apart there; unset CARGO_TARGET_DIR \
             or build.target-dir",
            dir.display()
        );
    }
    Ok(())
}
