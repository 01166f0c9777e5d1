//! `best`.

use crate::support::{Sandbox, assert_near, empty_features, program, reporting, table};
use serde_json::json;

const FEATURES: &str = "[features]\ndefault = ['safe', 'idle']\nsafe = []\nidle = []\nspare = []\nsimd = []\nbig = []\nslow = []\nx = []\ny = []";
const COST: &str = "(100 + 30*safe) * (10 - 4*simd) * (10 - 2*big) * (10 + 5*slow + x + 2*y)";

fn best(sandbox: &Sandbox, flags: &[&str]) -> crate::support::Ran {
    let script = format!("{}; echo fourier: size=$((1000 + 900*big + 50*simd)) kB", reporting(COST));
    sandbox.run_with("best --metric cost", &[&["--command", &script], flags].concat())
}

#[test]
fn the_winner_is_measured_and_nearest_the_defaults_among_ties() {
    let sandbox = Sandbox::package(FEATURES);
    let answer = best(&sandbox, &["--json"]).json();
    assert_eq!(
        (&answer["features"], &answer["value"], &answer["dropped"]),
        (&json!(["big", "idle", "simd"]), &json!(48000.0), &json!(["safe"]))
    );
    assert!(answer["measured"].as_u64().unwrap() <= 30 && answer["proven"] == false);
    assert_near(answer["against_defaults"]["change"].as_f64().unwrap(), 48.0 / 130.0 - 1.0, 1e-9);
    let again = best(&sandbox, &[])
        .exits(0)
        .says("not proven to be the optimum")
        .says("in an earlier run")
        .says("It drops default features: safe");
    again.says("--no-default-features --features big,idle,simd").says("default = [\"big\", \"idle\", \"simd\"]");
    assert!(sandbox.read("Cargo.toml").contains("default = ['safe', 'idle']"));
}

#[test]
fn requirements_and_limits_hold() {
    let sandbox = Sandbox::package(FEATURES);
    assert_eq!(
        best(&sandbox, &["--json", "--require", "safe", "--forbid", "simd"]).json()["features"],
        json!(["big", "idle", "safe"])
    );
    assert_eq!(best(&sandbox, &["--json", "--limit", "size<=1.5MB"]).json()["features"], json!(["idle", "simd"]));
    assert_eq!(best(&sandbox, &["--json", "--include-features", "simd"]).json()["dropped"], json!(["safe", "idle"]));
    best(&sandbox, &["--limit", "size<1kB", "--budget", "12"]).exits(3).says("No winner");
    best(&sandbox, &["--require", "x", "--forbid", "x"]).exits(2).says("no valid configuration");
    best(&sandbox, &["--limit", "size=2MB"]).exits(2).says("a limit looks like");
}

#[test]
fn a_winner_must_pass_the_users_check() {
    let sandbox = Sandbox::package(FEATURES);
    let answer = best(&sandbox, &["--json", "--verify", "echo {features} | grep -q safe"]).json();
    assert_eq!(answer["features"], json!(["big", "idle", "safe", "simd"]));
    best(&sandbox, &["--verify", "false"]).exits(3).says("passes --verify");
}

#[test]
fn several_metrics_give_the_pareto_set() {
    let answer = best(&Sandbox::package(FEATURES), &["--json", "--metric", "size"]).json();
    let sizes: Vec<f64> =
        answer["pareto"].as_array().unwrap().iter().map(|point| point["values"]["size"].as_f64().unwrap()).collect();
    assert_eq!(sizes, [1950.0, 1050.0, 1000.0]);
}

#[test]
fn benchmarks_count_as_their_geometric_mean_and_losers_are_named() {
    let script = "case {features} in a) set 10 150;; *) set 100 100;; esac; echo \"test read ... bench: $1 ns/iter\"; echo \"test write ... bench: $2 ns/iter\"";
    let shown = Sandbox::package(&empty_features("a")).run_with("best --command", &[script]).exits(0);
    shown.says("geometric mean of 2 benchmarks").says("Proven optimum: 38.7 ns").says("But worse for: write +50%");
}

#[test]
fn luck_does_not_win() {
    // `lucky` is slow, but for the runs that a study records.
    let script = "echo >> ../n{features}.; n=$(wc -l < ../n{features}.); t=100; [ {features} = lucky ] && t=$((n > 15 ? 150 : 50)); echo fourier: t=$t.$((n * 7 % 10))";
    assert_eq!(
        Sandbox::package(&empty_features("lucky")).run_with("best --json --command", &[script]).json()["features"],
        json!([])
    );
}

#[test]
fn a_space_that_cannot_be_listed_is_searched() {
    let names = itertools::join((0..100).map(|index| format!("f{index}")), " ");
    let script = reporting("100 - 30*f7 - 20*f50 + 25*f99 + 40*f7*f8");
    let answer = Sandbox::package(&empty_features(&names)).run_with("best --json --command", &[&script]).json();
    assert_eq!((&answer["value"], &answer["limit"]), (&json!(50.0), &json!(null)));
    assert!(answer["measured"].as_u64().unwrap() < 200, "{answer:#}");
}

#[test]
fn a_table_has_a_best_row_in_either_direction_and_a_study_keeps_its_model() {
    let sandbox = Sandbox::new().with("t.csv", table(8, crate::tables::cost));
    sandbox.run("--table t.csv --out o").exits(0);
    let model = sandbox.read("o/model.json");
    assert_near(sandbox.run("best --table t.csv --json --out o").json()["value"].as_f64().unwrap(), 60.3, 1e-9);
    assert_eq!(sandbox.read("o/model.json"), model);
    let highest = sandbox.run("best --table t.csv --json --higher-is-better --budget 20").json();
    assert!(highest["value"] == 188.4375 && highest["measured"].as_u64().unwrap() <= 20);
}

#[test]
fn a_real_build_is_limited_by_its_size() {
    let code = program(
        "{ #[cfg(feature = \"table\")] std::hint::black_box(&[1u8; 3_000_000]); 10 - 5 * on!(\"table\") - on!(\"simd\") }",
    );
    let sandbox = Sandbox::package(&empty_features("table simd")).with("src/main.rs", code);
    assert_eq!(sandbox.run("best --json --bin app").json()["features"], json!(["simd", "table"]));
    let limited = sandbox.run("best --json --bin app --limit size<=2MB").json();
    assert_eq!((&limited["features"], &limited["reused"]), (&json!(["simd"]), &json!(4)));
}
