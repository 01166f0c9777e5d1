//! The jobs as a program calls them, several in one process. Their doc examples cover each alone.

use crate::support::{Sandbox, empty_features, program, reporting, table};
use cargo_fourier::job::{self, Base, CargoOracle, CheckOptions, LoadOptions, ModelOf, StudyOptions};
use cargo_fourier::settings::Settings;
use cargo_fourier::{Config, Definition, Error, Findings, Goal, Observer, Oracle, Question, Result, Session};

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
    assert_refused(oracle.prepare(&[Config::none(0)]), "another space");
    let other = Definition::of(["x"]).build().unwrap();
    assert_refused(Session::new(&other, &mut oracle).certify(Goal::default()), "not the package's");

    // A session's deadline ends with it.
    let space = oracle.space().clone();
    let late = Session { deadline: Some(std::time::Instant::now()), ..Session::new(&space, &mut oracle) }
        .certify(Goal::default());
    assert!(matches!(late, Err(Error::OutOfTime)) && oracle.prepare(&[defaults]).unwrap()[0].is_ok());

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

#[test]
fn a_name_that_is_misspelt_or_repeated_is_refused() {
    assert_refused(Definition::of(["a", "a"]).build(), "two features are named `a`");
    let space = Definition::of(["a"]).build().unwrap();
    let mut oracle = cargo_fourier::Lookup::new("score", |config| 1.0 + f64::from(config.has(0)));
    let mut session = Session::new(&space, &mut oracle);
    assert_refused(session.estimated(0), "nothing has been measured");
    assert_refused(session.best(&Question { metrics: vec!["scor".into()], ..Question::default() }), "`score`");
    session.higher_is_better.names = vec!["scor".into()];
    assert_refused(session.best(&Question::default()), "`score`");
    assert_refused(session.certify(Goal::default()), "`score`");
}

#[test]
fn no_output_folder_makes_git_ignore_the_users_files() {
    let sandbox = Sandbox::new().with("t.csv", table(1, |bits| 1.0 + bits[0])).with(".gitignore", "target");
    let options = job::FitOptions { file: sandbox.root.join("t.csv"), out: Some("".into()), ..Default::default() };
    assert_refused(job::fit(options, &Observer::default()), "is empty");
    sandbox.run("fit t.csv --out new/..").exits(0);
    assert_eq!(sandbox.read(".gitignore"), "target");
}

#[test]
fn a_model_that_is_saved_elsewhere_still_knows_its_project() {
    let sandbox = Sandbox::package(&empty_features("a"));
    let mut settings = settings_for(&sandbox);
    settings.subject.command = Some(reporting("1 + a"));
    let [outside, inside] = ["../saved.json", "fourier.out/again.json"].map(|path| sandbox.root.join(path));
    study(settings).unwrap().findings.save(&outside).unwrap();
    Findings::load(&outside).unwrap().save(&inside).unwrap();
    let is_outdated = |path: &std::path::PathBuf| {
        let loaded = job::load(LoadOptions { model: ModelOf::Path(path.clone()), ..LoadOptions::default() });
        loaded.unwrap().findings.outdated.is_some()
    };
    assert_eq!([&outside, &inside].map(is_outdated), [false; 2]);
    sandbox.write("src/lib.rs", "pub fn new() {}");
    assert_eq!([&outside, &inside].map(is_outdated), [true; 2]);
}
