//! Damaged stores, other versions, full disks and closed pipes.

use crate::support::{Sandbox, repository, table};
use crate::tables::cost;
use std::process::Stdio;

const STUDY: &str = "--table t.csv --json --out o";

fn studied() -> (Sandbox, serde_json::Value) {
    let sandbox = Sandbox::new().with("t.csv", table(8, cost));
    let study = sandbox.run(STUDY).json();
    (sandbox, study)
}

#[test]
fn a_torn_last_line_is_measured_again() {
    let (sandbox, study) = studied();
    let path = sandbox.find("o", "measurements");
    let bytes = std::fs::read(&path).unwrap();
    std::fs::write(&path, &bytes[..bytes.len() - 20]).unwrap();
    let again = sandbox.run(STUDY).json();
    assert_eq!(
        (&again["metrics"], again["reused"].as_u64().unwrap() + 1),
        (&study["metrics"], study["measured"].as_u64().unwrap())
    );
    assert_eq!(std::fs::read(&path).unwrap(), bytes);
}

#[test]
fn damage_is_refused_and_the_file_is_left_alone() {
    let (sandbox, _) = studied();
    let path = sandbox.find("o", "measurements");
    let damaged = std::fs::read_to_string(&path).unwrap().replacen("100.5", "900.5", 1);
    std::fs::write(&path, &damaged).unwrap();
    sandbox.run(STUDY).exits(2).says("is damaged at line 4");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), damaged);
    sandbox.write("o/model.json", sandbox.read("o/model.json").replacen("100.5", "900.5", 1));
    sandbox.run("report --model o").exits(2).says("is damaged");
}

#[test]
fn files_from_a_newer_version_are_refused() {
    let (sandbox, _) = studied();
    for path in [sandbox.find("o", "measurements"), sandbox.find("o", "model")] {
        std::fs::write(&path, std::fs::read_to_string(&path).unwrap().replacen("\"format\":2", "\"format\":3", 1))
            .unwrap();
    }
    sandbox.run(STUDY).exits(2).says("format version 3");
    sandbox.run("predict --model o --features f0").exits(2).says("format version 3");
}

#[test]
fn files_of_format_1_open_whole() {
    let (sandbox, stored) = (Sandbox::new(), repository().join("tests/format-1"));
    for entry in std::fs::read_dir(stored).unwrap().flatten().filter(|entry| entry.path().is_file()) {
        sandbox.write(&format!("o/{}", entry.file_name().display()), std::fs::read(entry.path()).unwrap());
    }
    let expected: serde_json::Value = serde_json::from_str(&sandbox.read("o/expected.json")).unwrap();
    assert_eq!(sandbox.run("report --json --model o").json()["metrics"][0]["certificate"], expected["certificate"]);
    let predicted = sandbox
        .run_with("predict --json --model o --features", &[expected["features"].as_str().unwrap()])
        .json()["predicted"]
        .as_f64()
        .unwrap();
    crate::support::assert_near(predicted, expected["predicted"].as_f64().unwrap(), 1e-6);
    assert_eq!(sandbox.run("--table o/table.csv --json --gamma 0.4 --out o").json()["reused"], expected["measured"]);
}

#[test]
fn comparisons_of_format_1_open_whole() {
    let (sandbox, stored) = (Sandbox::new(), repository().join("tests/format-1"));
    sandbox.write("t.csv", std::fs::read(stored.join("table.csv")).unwrap());
    assert_eq!(
        sandbox.run_with("merge --json --out o", &[stored.join("gate").to_str().unwrap()]).json()["measured"],
        5
    );
    // With another seed, the one draw that the budget allows comes on top of those five.
    let check = sandbox.run("check --table t.csv --base-table t.csv --out o --budget 1 --seed 1 --json");
    assert_eq!(check.exits(3).never_says("not reused").document()["measured"], 6);
}

#[test]
fn a_full_disk_is_an_error_that_loses_nothing() {
    let (sandbox, study) = studied();
    // A limit on the size of files makes writes fail as they do on a full disk, even for root.
    sandbox.run_limited("-f 8", "--table t.csv --out full", &[]).exits(2).says("File too large");
    let resumed = sandbox.run("--table t.csv --json --out full").json();
    assert!(resumed["reused"].as_u64().unwrap() > 10 && resumed["metrics"] == study["metrics"]);
}

#[test]
fn an_output_folder_that_cannot_be_written_is_refused_before_any_work() {
    let sandbox = Sandbox::package("");
    sandbox
        .run_with("--out Cargo.toml/o --command", &["touch ran"])
        .exits(2)
        .says("cannot write to Cargo.toml/o")
        .says("pass --out");
    assert!(!sandbox.root.join("ran").exists());
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (sandbox, _) = studied();
    for words in ["--table t.csv --out o", "predict --model o --table t.csv", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = sandbox
            .command(words, &[])
            .stdout(Stdio::from(writer.try_clone().unwrap()))
            .stderr(writer)
            .status()
            .unwrap();
        assert_eq!(status.code(), Some(0), "{words}");
    }
}
