//! A run that is stopped loses nothing that was finished.

use crate::support::{Sandbox, empty_features, reporting, script};
use itertools::Itertools;
use serde_json::json;

#[test]
fn the_runs_of_an_unfinished_batch_add_up() {
    let sandbox = Sandbox::package(&empty_features("a b c"));
    // The first batch takes 35 runs, and no job gets further than 24.
    let script =
        format!("echo >> ../runs; [ $(($(wc -l < ../runs) % 25)) != 0 ] || sleep 600; {}", reporting("10 + a"));
    let runs = (1..=6).find(|_| sandbox.run_with("--time-limit 3s --command", &[&script]).code == 0);
    assert!(runs.is_some_and(|runs| runs > 1), "{runs:?}");
    assert_eq!(sandbox.run("report --json").json()["measured"], 8);
}

#[test]
fn the_time_limit_ends_a_build_a_program_and_a_setup() {
    let sleep = "fn main() { std::thread::sleep(std::time::Duration::from_secs(3000)) }";
    let package = |main: &str| Sandbox::bin(&empty_features("a"), main);
    let slow_build = package("fn main() {}").with("build.rs", sleep);
    slow_build.run("--bin app --time-limit 2s").exits(3);
    slow_build.run_with("--time-limit 1s --command true --setup", &["sleep 3000"]).exits(3);

    // With the builds cached, all of the time goes to the run.
    let slow_run = package(sleep);
    slow_run.run("--bin app --metric size").exits(0);
    slow_run.run("--bin app --time-limit 2s").exits(3);
}

#[test]
fn the_rounds_of_an_unfinished_comparison_add_up() {
    let run = format!("echo >> \"$CLOCK\"; [ $(($(wc -l < \"$CLOCK\") % 20)) != 0 ] || sleep 600; {}", script("10"));
    let sandbox = Sandbox::package(&empty_features("a")).with("run.sh", run).committed();
    // A pass takes 24 runs.
    let clock = sandbox.root.with_file_name("clock").display().to_string();
    let check =
        || sandbox.run_in(&[("CLOCK", &clock)], "check --base HEAD --time-limit 3s --command", &["sh run.sh"]).code;
    assert_eq!([check(), check()], [3, 0]);
}

#[test]
fn verdicts_of_the_users_check_are_kept_and_the_best_passing_set_is_shown_at_a_limit() {
    let sandbox = Sandbox::package(&empty_features("a b c d"));
    let hangs_once = "if [ -e ../passed ] && [ ! -e ../hung ]; then echo > ../hung; sleep 600; fi";
    let check = format!(
        "{hangs_once}; echo {{features}} >> ../runs; echo {{features}} | grep -v a > ../out && echo > ../passed"
    );
    let cost = reporting("100 - 40*a - 20*b - 10*c + 50*d");
    let best = || sandbox.run_with("best --json --time-limit 4s --verify", &[&check, "--command", &cost]);
    let stopped = best().exits(3).document();
    assert!(stopped["features"].as_array().is_some_and(|features| !features.contains(&json!("a"))), "{stopped:#}");
    assert_eq!(best().json()["features"], json!(["b", "c"]));
    assert!(sandbox.read("../runs").lines().all_unique());
}

#[test]
fn with_many_metrics_measuring_stops_early_enough_to_finish() {
    use cargo_fourier::{Attempt, Config, Definition, Goal, Oracle, Reading, Result, Session};
    use std::time::{Duration, Instant};
    struct Many(Option<Instant>);
    impl Oracle for Many {
        fn set_deadline(&mut self, deadline: Option<Instant>) {
            self.0 = deadline.or(self.0);
        }

        fn run(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
            let reading = |index: usize| Reading::new(format!("m{index}"), "", 1.0 + f64::from(config.has(index % 4)));
            Ok(Ok((0..100).map(reading).collect()))
        }
    }
    let (space, end) =
        (Definition::of(["a", "b", "c", "d"]).build().unwrap(), Instant::now() + Duration::from_secs(3600));
    let mut oracle = Many(None);
    let mut session = Session { deadline: Some(end), ..Session::new(&space, &mut oracle) };
    assert!(session.certify(Goal::default()).unwrap().is_complete());
    drop(session);
    assert!(oracle.0.unwrap() < end);
}

#[test]
fn verdicts_are_not_kept_past_a_change_to_what_the_tests_read() {
    let sandbox = Sandbox::package(&empty_features("a"))
        .with("tests/t.rs", "const FIXTURE: &str = \"allowed\";")
        .with(".gitignore", "allowed");
    let winner = |allowed: &str| {
        sandbox.write("allowed", allowed);
        let flags = ["--verify", "grep -q -- \"<{features}>\" allow*", "--command", &reporting("10 - 5*a")];
        sandbox.run_with("best --json", &flags).json()["features"].clone()
    };
    assert_eq!([winner("<> <a>"), winner("<>")], [json!(["a"]), json!([])]);
}
