//! A model records where it came from.

use crate::support::{Ran, Sandbox, empty_features, program, table};
use serde_json::Value;
use std::process::Command;

fn today() -> String {
    Ran::of(Command::new("date").args(["-u", "+%F"])).stdout.trim().to_owned()
}

fn provenance(ran: Ran) -> Value {
    serde_json::from_str::<Value>(&ran.exits(0).stdout).unwrap()["provenance"].take()
}

#[test]
fn a_model_records_its_commit_date_toolchain_and_machine() {
    let sandbox = Sandbox::bin(&empty_features("a"), &program("1 + on!(\"a\")")).committed();
    let (commit, began) = (sandbox.git("rev-parse HEAD"), today());
    sandbox.run("--bin app").exits(0);
    let made = provenance(sandbox.run("report --json"));
    assert_eq!((made["commit"].as_str(), made["uncommitted_changes"].as_bool()), (Some(commit.trim()), Some(false)));
    assert!([began, today()].iter().any(|day| made["date"] == **day), "{made:#}");
    let rustc = Ran::of(Command::new("rustc").arg("-V").current_dir(&sandbox.root)).stdout;
    assert!(made["toolchain"].as_str().unwrap().starts_with(rustc.trim()), "{made:#}");
    assert!(made["machine"].as_str().unwrap().ends_with(std::env::consts::OS), "{made:#}");

    // The record is of the study, and not of the day on which it is read.
    sandbox.git("commit --allow-empty -m later");
    sandbox.run("report").says(&format!("from commit {commit:.12}, by rustc"));
    sandbox.write("src/main.rs", program("2 + on!(\"a\")"));
    assert_eq!(sandbox.run("--bin app --json").json()["provenance"]["uncommitted_changes"], true);
}

#[test]
fn no_commit_is_claimed_for_a_table_or_for_a_package_that_git_does_not_track() {
    let sandbox = Sandbox::new().with("t.csv", table(2, |bits| 1.0 + bits[0])).committed();
    let made = provenance(sandbox.run("fit t.csv --json"));
    assert_eq!([&made["commit"], &made["toolchain"]], [&Value::Null; 2]);
    assert!(made["date"].is_string());

    let sandbox = sandbox.library("inner", &empty_features("a"), "");
    let study = sandbox.run("--manifest-path inner/Cargo.toml --lib --metric size --json").json();
    assert!(study["provenance"]["commit"].is_null() && study["provenance"]["toolchain"].is_string());
}
