//! Hangs, interruptions, changed inputs and drift, with real child processes.

use crate::support::{Ran, Sandbox, assert_near, change, empty_features, is_running, reporting, wait_until};
use serde_json::json;
use std::process::Command;

const EIGHT: &str = "a b c d e f g h";
const COST: &str = "100 + 50*a + 20*b + 30*a*c";

fn journal_lines(sandbox: &Sandbox) -> usize {
    let journals = std::fs::read_dir(sandbox.root.join("o")).into_iter().flatten().flatten();
    journals
        .map(|entry| std::fs::read_to_string(entry.path()).unwrap_or_default().matches("{\"outcome\":{").count())
        .sum()
}

#[test]
fn a_hang_in_a_grandchild_is_ended_and_named() {
    let sandbox = Sandbox::package(&empty_features("a b c d hang"));
    let script = "case {features} in *hang*) sh -c 'trap \"\" TERM; echo $$ >> ../pids; sleep 600' & wait;; esac; echo fourier: t=1";
    let study = sandbox.run_with("--json --timeout 1s --out o --command", &[script]).json();
    assert_eq!(study["broken"][0]["when"], json!({ "on": ["hang"], "off": [] }));
    assert!(sandbox.read(&format!("o/{}", study["failed"][0]["log"].as_str().unwrap())).contains("timed out"));
    assert!(sandbox.read("../pids").lines().count() > 0 && !sandbox.read("../pids").lines().any(is_running));
    sandbox
        .run("report --model o")
        .says("every set tried with `hang` on failed (timed out")
        .says("constraint = [\"!(hang)\"]");
}

#[test]
fn an_interrupted_or_killed_study_leaves_no_child_and_goes_on() {
    for (signal, code) in [("-INT", Some(130)), ("-KILL", None)] {
        let sandbox = Sandbox::package(&empty_features(EIGHT));
        let script =
            format!("if [ -e ../stall ]; then echo $$ > ../pid; sleep 600; fi; sleep 0.01; {}", reporting(COST));
        let manifest = sandbox.read("Cargo.toml");
        let mut study = sandbox.spawn("--out o --command", &[&script]);
        wait_until("something is measured", || journal_lines(&sandbox) > 10);
        sandbox.write("../stall", "");
        wait_until("a run stalls", || sandbox.read_so_far("../pid").ends_with('\n'));
        Ran::of(Command::new("kill").args([signal, &study.id().to_string()])).exits(0);
        assert_eq!(study.wait().unwrap().code(), code);
        wait_until("the child is gone", || !is_running(&sandbox.read_so_far("../pid")));
        std::fs::remove_file(sandbox.root.join("../stall")).unwrap();
        let finished = journal_lines(&sandbox);
        let resumed = sandbox.run_with("--json --out o --command", &[&script]).json();
        assert_eq!(
            (&resumed["reused"], &resumed["metrics"][0]["certificate"]["certified"]),
            (&json!(finished), &json!(true))
        );
        assert_eq!(sandbox.read("Cargo.toml"), manifest);
    }
}

#[test]
fn a_hundred_kills_lose_nothing_and_end_in_the_same_model() {
    let sandbox = Sandbox::package(&empty_features(EIGHT));
    let script = format!("sleep 0.02; {}", reporting(COST));
    let (mut random, mut before) = (cargo_fourier::internals::stream(0, "kills", 0), 0);
    let mut kills_amid_work = 0;
    for _ in 0..100 {
        let mut study = sandbox.spawn("--gamma 0.05 --out o --command", &[&script]);
        std::thread::sleep(std::time::Duration::from_millis(rand::RngExt::random_range(
            &mut random,
            0..if before == 0 { 1500 } else { 400 },
        )));
        study.kill().unwrap();
        let (code, after) = (study.wait().unwrap().code(), journal_lines(&sandbox));
        assert!(matches!(code, None | Some(0)) && after >= before);
        kills_amid_work += usize::from(code.is_none() && after > 0);
        before = after;
    }
    assert!(kills_amid_work >= 5, "{kills_amid_work}");
    let [killed, calm] = ["o", "calm"]
        .map(|out| sandbox.run_with(&format!("--json --gamma 0.05 --out {out} --command"), &[&script]).json());
    assert_eq!(killed["metrics"], calm["metrics"]);
}

#[test]
fn a_rerun_and_a_smaller_gamma_go_on_from_there() {
    let sandbox = Sandbox::package(&empty_features(EIGHT));
    let run = |gamma: f64| sandbox.run_with(&format!("--json --gamma {gamma} --command"), &[&reporting(COST)]).json();
    let (first, again, finer) = (run(0.3), run(0.3), run(0.1));
    assert_eq!(
        (&first["reused"], &again["reused"], &finer["reused"]),
        (&json!(0), &first["measured"], &first["measured"])
    );
    assert_eq!(again["metrics"], first["metrics"]);
    assert!(finer["measured"].as_u64() > first["measured"].as_u64());
}

#[test]
fn measurements_are_not_reused_after_anything_changed() {
    let sandbox = Sandbox::package("[dependencies]\nnear = { path = '../near' }\n[features]\na = []")
        .library("../near", "", "")
        .with(".gitignore", "scratch\n");
    sandbox.write("../near/Cargo.toml", crate::support::manifest("near", ""));
    let study = |script: &str| sandbox.command("--json --out o --command", &[script]);
    let fresh = |command: &mut Command, part: &str| {
        assert_eq!(Ran::of(command).says(&format!("these changed: {part}")).json()["reused"], 0)
    };
    let script = reporting("1 + a");
    Ran::of(&mut study(&script)).exits(0);
    sandbox.write("scratch", "ignored files do not count");
    assert_eq!(Ran::of(&mut study(&script)).json()["reused"], 2);
    for path in ["src/lib.rs", "input.txt", "../near/src/lib.rs"] {
        sandbox.write(path, "// changed");
        fresh(&mut study(&script), "sources");
    }
    sandbox.write("Cargo.lock", sandbox.read("Cargo.lock").replace("version = 4", "version = 3"));
    fresh(&mut study(&script), "lockfile");
    fresh(&mut study(&reporting("2 + a")), "command");
    fresh(study(&reporting("2 + a")).env("RUSTFLAGS", "-Copt-level=1"), "flags");
    cargo_fourier::internals::write_script(
        &sandbox.root.join("../rustc"),
        "rustc \"$@\" | sed 's/^LLVM version: /&9/'",
    )
    .unwrap();
    fresh(
        study(&reporting("2 + a")).env("RUSTFLAGS", "-Copt-level=1").env("RUSTC", sandbox.root.join("../rustc")),
        "toolchain",
    );
}

#[test]
fn measurements_from_another_machine_are_not_reused() {
    use cargo_fourier::internals::journal;
    let sandbox = Sandbox::package(&empty_features("a"));
    let run = || sandbox.run_with("--json --out o --command", &[&reporting("1 + a")]);
    run().exits(0);
    let path = sandbox.find("o", "measurements");
    assert_eq!(run().json()["reused"], 2);
    let journal::Contents { mut header, records, .. } = journal::read(&path).unwrap();
    assert!(header.fingerprint.part("machine").is_some());
    header.fingerprint = header.fingerprint.with("machine", "another");
    std::fs::remove_file(&path).unwrap();
    let name = header.file_stem(journal::JournalKind::Measurements) + ".jsonl";
    journal::write(&path.with_file_name(name), &header, &records).unwrap();
    assert_eq!(run().says("these changed: machine").json()["reused"], 0);
}

#[test]
fn a_machine_that_slows_steadily_blames_no_feature() {
    let sandbox = Sandbox::package(&empty_features("a b c d e f g"));
    let script = "echo >> ../clock; n=$(wc -l < ../clock); echo fourier: t=$(((1000 + 2*n) * (1000 + n*n*7919 % 31)))";
    sandbox.run_with("--command", &[script]).exits(0).says("Certified.").says("No feature matters");
}

#[test]
fn a_second_run_with_one_out_is_refused() {
    let sandbox = Sandbox::package(&empty_features("a"));
    let mut first = sandbox.spawn("--out o --command", &["touch ../started; sleep 600"]);
    wait_until("the first has started", || sandbox.root.join("../started").exists());
    sandbox.run("--out o --command true").exits(2).says("another run is using o");
    first.kill().unwrap();
    first.wait().unwrap();
}

#[test]
fn a_limit_saves_and_prints_the_partial_result() {
    let sandbox = Sandbox::package(&empty_features(EIGHT));
    sandbox
        .run_with("--gamma 0.15 --budget 20 --out o --command", &[&reporting(COST)])
        .exits(3)
        .says("Not certified")
        .says("no method can certify this with fewer than");
    assert_eq!(sandbox.run("report --json --model o").json()["measured"], 20);
    let stalls = format!("echo >> ../clock; [ $(wc -l < ../clock) -lt 60 ] || sleep 600; {}", reporting(COST));
    sandbox.run_with("--time-limit 6s --command", &[&stalls]).exits(3).says("The time limit ran out");
}

#[test]
fn setup_runs_whenever_the_configuration_changes_and_names_stay_text() {
    let sandbox = Sandbox::new().with("m.dimacs", "c 1 $(touch pwned)\nc 2 b'\"\np cnf 2 0\n");
    let command = "[ \"$(cat ../ready)\" = {features} ] && [ \"<{features}>\" = '<{features}>' ] && echo fourier: t=$((1 + ${#FOURIER_FEATURES}))";
    let study = sandbox
        .run_with("--json --dimacs m.dimacs", &["--setup", "printf %s {features} > ../ready", "--command", command])
        .json();
    assert_eq!((&study["measured"], &study["metrics"][0]["range"]), (&json!(4), &json!([1.0, 19.0])));
    assert!(!sandbox.root.join("pwned").exists());
}

#[test]
fn units_are_converted_and_bad_numbers_name_their_line() {
    let sandbox = Sandbox::package(&empty_features("a"));
    let either = |on: &str, off: &str| {
        sandbox.run_with(
            "--json --command",
            &[&format!("if [ {{features}} = a ]; then printf '{on}\\n'; else printf '{off}\\n'; fi")],
        )
    };
    assert_near(
        change(&either("fourier: t=1.002 µs", "\\377\\376\\nfourier: t=995 ns").json()["metrics"][0], &["a"]),
        0.007,
        1e-4,
    );
    either("fourier: t=NaN", "fourier: t=inf").exits(4).says("the line `fourier: t=inf`");
    assert!(
        either("nothing", "fourier: t=1").json()["failed"][0]["reason"].as_str().unwrap().contains("gave no result")
    );
    let differences = either("fourier: t=-2", "fourier: t=0").json();
    assert_eq!(
        (&differences["metrics"][0]["relative"], change(&differences["metrics"][0], &["a"])),
        (&json!(false), -2.0)
    );
    sandbox
        .run_with("--metric latncy --command", &["echo fourier: latency=1"])
        .exits(2)
        .says("the nearest is `latency`");
}
