//! `--shard` and `merge`.

use crate::support::{Ran, Sandbox, assert_near, change, empty_features, reporting};
use serde_json::{Value, json};

/// Runs on a machine whose speed is in the environment, and counts its runs.
fn run(sandbox: &Sandbox, flags: &str, slowness: u32) -> Ran {
    let script = format!("echo >> ../runs; {}", reporting("SLOWNESS * (100 + 50*a) * (10 + 2*b)"));
    Ran::of(sandbox.command(&format!("--json {flags} --command"), &[&script]).env("SLOWNESS", slowness.to_string()))
}

fn sharded(slowness: [u32; 3]) -> Sandbox {
    let sandbox = Sandbox::package(&empty_features("a b c d e f g h i j"));
    (1..).zip(slowness).for_each(|(index, slowness)| {
        drop(run(&sandbox, &format!("--shard {index}/3 --budget 120 --out s{index}"), slowness).exits(0))
    });
    sandbox
}

fn merged(sandbox: &Sandbox, shards: &str, out: &str) -> Value {
    sandbox.run(&format!("merge {shards} --out {out}")).exits(0);
    run(sandbox, &format!("--out {out}"), 10).json()
}

#[test]
fn merged_shards_certify_with_no_more_runs_and_a_slow_machine_blames_no_feature() {
    let sandbox = sharded([10, 13, 10]);
    let runs = sandbox.read("../runs");
    let study = merged(&sandbox, "s1 s2 s3", "all");
    assert_eq!((&study["measured"], &study["reused"], sandbox.read("../runs")), (&json!(121), &json!(121), runs));
    let found = &study["metrics"][0];
    assert_eq!(found["certificate"]["certified"], true);
    assert_near(change(found, &["a"]), 0.5, 0.002);
    assert_eq!(
        found["effects"].as_array().unwrap().iter().filter(|effect| effect["verdict"] != "negligible").count(),
        2
    );
}

#[test]
fn a_lost_or_repeated_shard_changes_nothing() {
    let sandbox = sharded([10; 3]);
    let whole = merged(&sandbox, "s1 s2 s3", "whole");
    assert_eq!(merged(&sandbox, "s3 s1 s2 s1 s3", "repeated"), whole);
    assert_eq!(
        sandbox.run("merge s1 s3 gone --json --out lost").says("gone holds no shard").json()["missing"],
        json!([2])
    );
    let filled = run(&sandbox, "--out lost", 10).json();
    assert_eq!((&filled["reused"], &filled["metrics"]), (&json!(81), &whole["metrics"]));
    assert_eq!(merged(&sandbox, "s2", "lost"), whole);
}

#[test]
fn shards_of_different_studies_are_refused() {
    let sandbox = Sandbox::package(&empty_features("a b c"));
    run(&sandbox, "--shard 1/2 --budget 4 --out first", 1).exits(0);
    for (flags, part) in [
        ("--budget 4 --seed 1", "seed"),
        ("--budget 5", "settings"),
        ("--budget 4 --skip c", "options"),
        ("--budget 4", "sources"),
    ] {
        if part == "sources" {
            sandbox.write("src/lib.rs", "// changed");
        }
        run(&sandbox, &format!("--shard 2/2 {flags} --out {part}"), 1).exits(0);
        sandbox.run(&format!("merge first {part} --out all")).exits(2).says(&format!("these differ: {part}"));
    }
    run(&sandbox, "--shard 0/2 --budget 4", 1).exits(2).says("M from 1 to N");
    run(&sandbox, "--shard 1/2", 1).exits(2).says("--shard needs --budget");
}
