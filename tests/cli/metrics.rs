//! Each metric has its own kind, unit and direction.

use crate::support::{Sandbox, assert_near, empty_features, has_program, metric, program, range, reporting};
use serde_json::json;

#[test]
fn a_time_stays_a_cost_beside_a_throughput() {
    let sandbox = Sandbox::package(&empty_features("a"));
    let script = format!("{}; echo fourier: rate=5; echo fourier: uptime=$((1 + a)) s", reporting("1"));
    let directions = |flags: &str| {
        let all = "--json --metric time --metric rate --metric cost --metric uptime";
        let study = sandbox.run_with(&format!("{all} {flags} --command"), &[&script]).json();
        ["time", "rate", "cost", "uptime"].map(|name| metric(&study, name)["better"] == "higher")
    };
    assert_eq!(directions("--higher-is-better"), [false, true, true, false]);
    assert_eq!(directions("--higher-is-better=rate --higher-is-better=uptime"), [false, true, false, true]);
    sandbox.write("fourier.toml", "higher-is-better = ['rate']");
    assert_eq!(directions(""), [false, true, false, false]);
    sandbox.run_with("--higher-is-better=rte --command", &[&script]).exits(2).says("the nearest is `rate`");
    sandbox
        .run_with("--metric uptime --higher-is-better --command", &[&script])
        .exits(2)
        .says("--higher-is-better=uptime");
}

#[test]
fn a_slower_time_fails_the_gate_beside_a_throughput() {
    let printing = |time: u8| format!("echo fourier: rate=5; echo fourier: time={time} ms");
    let sandbox = Sandbox::package("").with("run.sh", printing(10)).committed().with("run.sh", printing(30));
    sandbox.run_with("check --base HEAD --higher-is-better --command", &["sh run.sh"]).exits(1).says("200% slower");
}

#[test]
fn cells_are_read_with_their_units() {
    let sandbox = Sandbox::new().with("t.csv", "a;b;time\n0;0;100 ms\n1;0;0,2 s\n0;1;10ms\n1;1;20000 µs\n");
    let fitted = sandbox.run("fit t.csv --json").json();
    assert_eq!((&metric(&fitted, "time")["unit"], range(&fitted)), (&json!("ms"), [10.0, 200.0]));
    let limited = sandbox.run("best --table t.csv --json --higher-is-better=time --limit time<=0.05s").json();
    assert_eq!(limited["features"], json!(["a", "b"]));
    sandbox.write("t.csv", "a,time\n0,100 ms\n1,5 MB\n");
    sandbox.run("fit t.csv").exits(2).says("line 3, column `time`: `5 MB` cannot be converted to `ms`");
    sandbox.write("t.csv", "a,time\n0,10\n1,20\n");
    sandbox.run("best --table t.csv --limit time<=15ms").exits(2).says("`time` has no unit").says("'time<=15.0'");
}

#[test]
fn no_result_hides_another_of_its_name() {
    let code = r#"fn main() { print!("no newline, "); println!("fourier: size=7");
        for time in [10, 20] { println!("test twice ... bench: {time} ns/iter") } }"#;
    let study = Sandbox::bin("", code).run("--bin app --json").json();
    let values = ["size #2", "twice", "twice #2"].map(|name| metric(&study, name)["range"][0].as_f64().unwrap());
    assert_eq!(values, [7.0, 10.0, 20.0]);
}

#[test]
fn a_program_that_forks_is_counted_once() {
    if has_program("valgrind") {
        let code = r#"extern "C" { fn fork() -> i32; fn wait(status: *mut i32) -> i32; }
            fn main() { (0..5_000_000u32).for_each(|i| { std::hint::black_box(i); });
                if cfg!(feature = "forks") { unsafe { if fork() > 0 { wait(std::ptr::null_mut()); } } } }"#;
        let [min_by_score, most] =
            range(&Sandbox::bin(&empty_features("forks"), code).run("--bin app --json --metric instructions").json());
        assert_near(most / min_by_score, 1.0, 0.01);
    }
}

#[test]
fn a_plain_program_is_timed_whatever_text_it_holds() {
    let code = r#"fn main() { assert_eq!(std::env::args().count(), 1);
        std::hint::black_box("CRITERION_HOME Warming up for DIVAN_SAMPLE_COUNT gungraun-runner RUST_TEST_NOCAPTURE"); }"#;
    assert_eq!(Sandbox::bin("", code).run("--bin app --json").json()["metrics"][0]["name"], "time");
}

#[test]
fn a_budget_of_nothing_is_refused_by_the_library() {
    use cargo_fourier::{Definition, Goal, Lookup, Session};
    let space = Definition::of(["a"]).build().unwrap();
    let mut oracle = Lookup::new("cost", |_: &_| 1.0);
    let refused = Session { budget: 0, ..Session::new(&space, &mut oracle) }.certify(Goal::default());
    assert!(refused.is_err_and(|error| error.to_string().contains("a budget of 0")));
}

#[test]
fn cargos_new_build_folder_gives_the_same_answers() {
    let build = "fn main() { println!(\"cargo:rerun-if-changed=../outside\"); std::process::Command::new(\"sh\").args([\"-c\", \"ulimit -t 1; while :; do :; done\"]).status().unwrap(); }";
    let sandbox = Sandbox::bin(
        "[dependencies]\nslow = { path = 'slow', optional = true }\n[features]\na = ['dep:slow']",
        &program("1 + on!(\"a\")"),
    )
    .library("slow", "", "")
    .with("slow/build.rs", build.replace("../", "../../"))
    .with("../outside", "1");
    let unstable = [("RUSTC_BOOTSTRAP", "1"), ("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true")];
    let study = || sandbox.run_in(&unstable, "--bin app --json --metric cost --metric build-time", &[]);
    let first = study().json();
    let times = [0, 1].map(|end| metric(&first, "build-time")["range"][end].as_f64().unwrap());
    assert!(range(&first) == [1.0, 2.0] && times[0] > 0.0 && times[1] - times[0] > 4e8, "{first:#}");
    sandbox.write("../outside", "2");
    assert_eq!(study().says("outside").json()["reused"], 0);
}
