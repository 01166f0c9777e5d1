//! The real Criterion, Divan, libtest and Gungraun.

use crate::support::{Ran, Sandbox, change, empty_features, has_program, metric, range, repository};
use serde_json::{Value, json};
use std::process::Command;

/// A study of `fixtures/harnesses`, whose dependencies are built once and kept.
fn command(sandbox: &Sandbox, bench: &str, flags: &[&str]) -> Command {
    let mut command = sandbox.command(&format!("--json --locked --out o --bench {bench}"), &[]);
    command.arg("--manifest-path").arg(repository().join("fixtures/harnesses/Cargo.toml"));
    // libtest's benchmarks need a nightly feature.
    command.args(["--target-dir", env!("CARGO_TARGET_TMPDIR")]).args(flags).env("RUSTC_BOOTSTRAP", "with_libtest");
    command
}

fn study(bench: &str, flags: &[&str]) -> Ran {
    // Results that an earlier run left must never be read.
    let sandbox = Sandbox::new()
        .with("old/ghost/new/benchmark.json", r#"{"full_id": "ghost"}"#)
        .with("old/ghost/new/estimates.json", r#"{"median": {"point_estimate": 1}}"#);
    Ran::of(command(&sandbox, bench, flags).env("CRITERION_HOME", sandbox.root.join("old")))
}

fn names(study: &Value) -> Vec<&str> {
    itertools::sorted(study["metrics"].as_array().unwrap().iter().map(|metric| metric["name"].as_str().unwrap()))
        .collect()
}

#[test]
fn criterion_gives_a_metric_for_each_benchmark_where_it_exists() {
    let found = study("with_criterion", &[]).json();
    assert_eq!(names(&found), ["only slow", "sum/a b"]);
    assert!(change(metric(&found, "sum/a b"), &["slow"]) > 5.0);
    assert_eq!(metric(&found, "only slow")["exists_when"]["on"], json!(["slow"]));
    assert_eq!(names(&study("with_criterion", &["--filter", "^sum"]).json()), ["sum/a b"]);
    study("with_criterion", &["--filter", "nothing"]).exits(4).says("no result that matches the filter");
}

#[test]
fn divan_names_leaves_by_their_full_path() {
    let found = study("with_divan", &[]).json();
    assert_eq!(names(&found), ["with_divan::first::sum", "with_divan::second::sum::1 x"]);
    assert!(change(metric(&found, "with_divan::first::sum"), &["slow"]) > 5.0);
    assert_eq!(names(&study("with_divan", &["--filter", "first"]).json()), ["with_divan::first::sum"]);
}

#[test]
fn libtest_runs_only_what_the_filter_matches() {
    let found = study("with_libtest", &["--filter", "^s.m$"]).json();
    assert_eq!((names(&found), &found["failed"]), (vec!["sum"], &json!([])));
    assert!(change(metric(&found, "sum"), &["slow"]) > 5.0);
}

#[test]
fn gungraun_gives_exact_instruction_counts() {
    if has_program("gungraun-runner") && has_program("valgrind") {
        let found = study("with_gungraun", &[]).json();
        let counted = metric(&found, "with_gungraun::all::sum::short");
        assert!(
            counted["unit"] == "instructions" && counted["noise_floor"] == 0.0 && change(counted, &["slow"]) > 5.0,
            "{counted:#}"
        );
    }
}

#[test]
fn libtest_lines_are_read_from_any_program() {
    let line = "echo 'test sum a/b ... bench:  1,473.89 ns/iter (+/- 333.80) = 3394 MB/s'";
    let found = Sandbox::package("").run_with("--json --command", &[line]).json();
    assert_eq!((&metric(&found, "sum a/b")["range"][0], &found["metrics"][0]["unit"]), (&json!(1473.89), &json!("ns")));
}

#[test]
fn a_hundred_benchmarks_fit_on_a_screen() {
    let script = "case {features} in *a*) k=2;; *) k=0;; esac; for i in $(seq 100); do echo \"test b$i ... bench: $((100 + k*i)) ns/iter\"; done";
    let sandbox = Sandbox::package(&empty_features("a b c"));
    let report = sandbox
        .run_with("--command", &[script])
        .exits(0)
        .says("for 100 metrics")
        .says("b100 100 ns a on +200% (+200 ns) a +200% 0");
    assert!(report.stdout.lines().count() <= 30);
    sandbox.run("report --metric b50").says("a +100%");
}

#[test]
fn criterion_is_read_with_its_own_folder_and_in_the_unit_of_its_measurement() {
    let found = study("with_criterion_set_up", &[]).json();
    let in_rounds = metric(&found, "a name that is too long to share its line");
    assert!(in_rounds["unit"] == "ns" && change(in_rounds, &["slow"]) > 5.0, "{in_rounds:#}");
    let counted = metric(&found, "counted");
    assert_eq!((&counted["unit"], &counted["range"]), (&json!("widgets"), &json!([1.0, 2524.0])));
}

#[test]
fn criterion_0_3_and_criterion2_are_read() {
    assert!(change(metric(&study("with_forked_criterion", &[]).json(), "sum"), &["slow"]) > 5.0);
    // Each run of 0.3 takes two seconds.
    assert_eq!(names(&study("with_old_criterion", &["--skip", "slow"]).json()), ["sum"]);
}

#[test]
fn criterions_lines_are_read_from_a_command() {
    let line = "echo 'sum/a b                 time:   [1.1000 µs 1.2500 µs 1.3000 µs]'";
    let found = Sandbox::package("").run_with("--json --command", &[line]).json();
    assert_eq!((names(&found), range(&found)), (vec!["sum/a b"], [1250.0, 1250.0]));
}

#[test]
fn the_users_own_flags_and_filter_work_beside_ours() {
    assert_eq!(names(&study("with_criterion", &["--filter", "sum", "--", "--quick", "a b|only"]).json()), ["sum/a b"]);
    let both = study("with_divan", &["--filter", "sum", "--", "second"]).json();
    assert_eq!(names(&both), ["with_divan::second::sum::1 x"]);
    let row = "with_divan_set_up::threaded::t=2";
    assert_eq!(names(&study("with_divan_set_up", &["--metric", row]).json()), [row]);
    assert_eq!(names(&study("with_divan_set_up", &["--filter", "threaded$"]).json()).len(), 2);
}

#[test]
fn a_divan_benchmark_is_read_though_it_prints() {
    let found = study("with_divan_set_up", &["--filter", "prints|threaded"]).json();
    assert!(change(metric(&found, "with_divan_set_up::prints"), &["slow"]) > 5.0);
}

#[test]
fn a_divan_benchmark_that_starts_slowly_gives_its_warm_time() {
    let found = study("with_divan_set_up", &["--filter", "starts_slowly", "--skip", "slow"]).json();
    assert!(range(&found)[1] < 1e6, "{found:#}");
}

#[test]
fn a_criterion_benchmark_that_starts_slowly_gives_its_warm_time() {
    let found = study("with_criterion_starting_slowly", &["--skip", "slow"]).json();
    assert_eq!(names(&found), ["starts slowly", "sum"]);
    assert!(metric(&found, "starts slowly")["range"][1].as_f64().unwrap() < 100.0, "{found:#}");
}

#[test]
fn a_criterion_benchmark_gives_what_its_calls_cost_in_the_long_run() {
    let found = study("with_criterion_changing", &["--skip", "slow"]).json();
    let value = |name: &str| metric(&found, name)["range"][0].as_f64().unwrap();
    assert!(value("fills a cache") < 200.0 && value("flushes") > 1500.0, "{found:#}");
}

#[test]
fn memory_under_criterion_is_the_benchmarks_alone() {
    let sandbox = Sandbox::new();
    let hungry = "dd if=/dev/zero of=/dev/null bs=50000000 count=1; echo gnuplot 5.4 patchlevel 2";
    cargo_fourier::internals::write_script(&sandbox.root.join("gnuplot"), hungry).unwrap();
    let search = format!("{}:{}", sandbox.root.display(), std::env::var("PATH").unwrap());
    for bench in ["with_criterion", "with_old_criterion"] {
        let mut study = command(&sandbox, bench, &["--metric", "memory"]);
        let found = Ran::of(study.env_remove("CRITERION_HOME").env("PATH", &search)).json();
        assert!(range(&found)[1] < 12e6, "{found:#}");
    }
}

#[test]
fn a_harness_that_cannot_be_read_is_refused_by_name() {
    study("with_iai", &[]).exits(2).says("the harness `iai`");
}
