//! The jobs as a program calls them, several in one process. Their doc examples cover each alone.

use crate::support::{Sandbox, empty_features, program, reporting, table};
use cargo_fourier::job::{self, Base, CargoOracle, CheckOptions, StudyOptions};
use cargo_fourier::settings::Settings;
use cargo_fourier::{Error, Observer, Oracle, Result};

fn settings_for(sandbox: &Sandbox) -> Settings {
    cargo_fourier::init_with_helper(env!("CARGO_BIN_EXE_cargo-fourier")).unwrap();
    let mut settings = Settings::default();
    settings.cargo.manifest_path = Some(sandbox.root.join("Cargo.toml"));
    settings.cargo.target_dir = Some(sandbox.root.join("target"));
    settings
}

fn study(settings: Settings) -> Result<job::SavedModel> {
    job::study(StudyOptions { settings, paper: None }, &Observer::default())
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, text: &str) {
    let message = result.err().expect("it is refused").to_string();
    assert!(message.contains(text), "{message}");
}

#[test]
fn a_time_limit_ends_with_its_job() {
    let sandbox = Sandbox::package(&empty_features("a"));
    let mut limited = settings_for(&sandbox);
    (limited.subject.command, limited.effort.time_limit) = (Some("sleep 60".into()), Some("200ms".into()));
    assert!(matches!(study(limited), Err(Error::OutOfTime)));

    let mut unlimited = settings_for(&sandbox);
    unlimited.subject.command = Some(reporting("1 + a"));
    assert_eq!(study(unlimited).unwrap().findings.metrics[0].range(), (1.0, 2.0));
}

#[test]
fn an_open_oracle_refuses_what_would_hang_or_panic() {
    let sandbox = Sandbox::bin(&empty_features("a"), &program("1 + on!(\"a\")"));
    let mut settings = settings_for(&sandbox);
    settings.subject.bin = Some("app".into());
    let mut oracle = CargoOracle::open(settings.clone(), &Observer::default()).unwrap();
    let defaults = oracle.space().defaults.clone();
    assert_refused(oracle.run(&defaults), "before `prepare`");
    assert_refused(study(settings.clone()), "drop it before the next job");
    drop(oracle);
    assert_eq!(study(settings).unwrap().findings.measured, 2);
}

#[test]
fn settings_that_the_command_line_would_refuse_are_refused() {
    let sandbox = Sandbox::bin(&empty_features("a"), &program("1")).with("t.csv", table(1, |bits| 1.0 + bits[0]));
    let mut two_subjects = settings_for(&sandbox);
    (two_subjects.subject.bin, two_subjects.subject.lib) = (Some("app".into()), true);
    assert_refused(study(two_subjects), "name only one");

    let mut settings = settings_for(&sandbox);
    settings.subject.table = Some(sandbox.root.join("t.csv"));
    let options = CheckOptions { settings, base: Base::Revision("HEAD".into()), exactly: None };
    assert_refused(job::check(options, &Observer::default()), "a table is compared with --base-table");
}
