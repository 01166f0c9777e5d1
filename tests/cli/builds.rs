//! Real Cargo builds of tiny crates.

use crate::support::{Ran, Sandbox, assert_near, change, empty_features, has_program, manifest, metric, program};
use cargo_fourier::internals::write_script;
use serde_json::{Value, json};

const BENCH: &str = "[[bench]]\nname = 'b'\nharness = false\n";

#[test]
fn a_bench_runs_as_cargo_would_run_it_and_the_users_files_stay() {
    let checks = r#"{
        assert_eq!(std::env::args().skip(1).collect::<Vec<_>>(), ["x y", "--bench"]);
        assert_eq!(std::env::var("CARGO_PKG_NAME").unwrap() + &std::env::var("FROM_CONFIG").unwrap() + &std::env::var("FROM_SCRIPT").unwrap(), "app12");
        assert!(std::path::Path::new("benches/b.rs").exists() && cfg!(flagged));
        let generated = std::fs::read_to_string(std::env::var("OUT_DIR").unwrap() + "/a").unwrap();
        let printed = std::process::Command::new(env!("CARGO_BIN_EXE_app")).output().unwrap().stdout;
        assert_eq!(String::from_utf8(printed).unwrap(), format!("fourier: cost={}\n", on!("b")));
        100 * (1 + generated.len() as i64) * (1 + 2 * on!("a") * on!("b"))
    }"#;
    let script = r#"fn main() { println!("cargo:rustc-env=FROM_SCRIPT=2");
        std::fs::write(std::env::var("OUT_DIR").unwrap() + "/a", std::env::var("CARGO_FEATURE_A").unwrap_or_default()).unwrap() }"#;
    let sandbox = Sandbox::bin(&format!("{BENCH}{}", empty_features("a b")), &program("on!(\"b\")"))
        .with("benches/b.rs", program(checks))
        .with("build.rs", script);
    sandbox.write(".cargo/config.toml", "[env]\nFROM_CONFIG = '1'\n[build]\nrustflags = ['--cfg', 'flagged']");
    sandbox.git("init");
    let study = sandbox.run_with("--json --", &["x y"]).json();
    assert_eq!((&study["measured"], &study["failed"]), (&json!(4), &json!([])));
    assert_near(change(metric(&study, "cost"), &["a", "b"]), 2.0, 1e-9);
    assert!(!sandbox.git("status --porcelain").contains("fourier") && !sandbox.root.join("target/release").exists());
    sandbox.run("report").says("Measured, not predicted");
    sandbox.run("clean").exits(0);
    assert!(!sandbox.root.join("target/fourier").exists());
    assert_eq!(sandbox.run_with("--json --", &["x y"]).json()["reused"], 4);
}

#[test]
fn a_runner_and_a_wrapper_that_the_user_has_are_kept() {
    let sandbox = Sandbox::bin(&empty_features("a"), &program("std::env::var(\"RUNNER\").unwrap()"));
    write_script(&sandbox.root.join("run.sh"), "export RUNNER=$1; shift; exec \"$@\"").unwrap();
    write_script(&sandbox.root.join("wrap.sh"), "touch \"$(dirname \"$0\")/../wrapped\"; exec \"$@\"").unwrap();
    let host = Ran::of(std::process::Command::new("rustc").args(["--print", "host-tuple"])).stdout;
    for (table, flags) in [("'cfg(unix)'", String::new()), (host.trim(), format!("--target {host}"))] {
        sandbox.write(
            ".cargo/config.toml",
            format!("[build]\nrustc-wrapper = './wrap.sh'\n[target.{table}]\nrunner = ['./run.sh', '7']"),
        );
        assert_eq!(sandbox.run(&format!("--bin app --json {flags}")).json()["metrics"][0]["range"], json!([7.0, 7.0]));
    }
    assert!(sandbox.root.join("../wrapped").exists());
}

#[test]
fn a_virtual_workspace_works_under_every_resolver() {
    for resolver in 1..=3 {
        let dependencies = "[target.'cfg(unix)'.dependencies]\nlow = { path = '../low' }\n[target.'cfg(windows)'.dependencies]\nwin = { path = '../win' }\n";
        let sandbox = Sandbox::new()
            .with("Cargo.toml", format!("[workspace]\nmembers = ['app', 'low', 'win']\nresolver = '{resolver}'"))
            .library("app", &format!("{dependencies}[features]\nfast = ['low/fast', 'win/fast']"), "")
            .with("app/examples/e.rs", program("low::COST"))
            .library(
                "low",
                &empty_features("fast"),
                "pub const COST: u8 = if cfg!(feature = \"fast\") { 1 } else { 2 };",
            )
            .library("win", &empty_features("fast"), "");
        sandbox.run("--example e").exits(2).says("choose one with -p: app, low, win");
        assert_eq!(change(&sandbox.run("-p app --example e --json").json()["metrics"][0], &["fast"]), -0.5);
        sandbox.run("predict -p app --example e --features fast").says("With fast: cost: 1.00");
        Ran::of(sandbox.command("report", &[]).current_dir(sandbox.root.join("app/src"))).says("fast -50%");
    }
}

/// A bench whose feature `fast` reaches `leaf/fast` through `mid`, with `helper` ready to force that on.
fn forwarding(rest: &str) -> Sandbox {
    let own = "[features]\nfast = ['mid/fast']\nother = []\n[dependencies]\nmid = { path = 'mid' }\n";
    Sandbox::package(&format!("{BENCH}{own}{rest}"))
        .with("benches/b.rs", program("mid::COST + on!(\"other\")"))
        .library(
            "mid",
            "[dependencies]\nleaf = { path = '../leaf' }\n[features]\nfast = ['leaf/fast']",
            "pub use leaf::COST;",
        )
        .library("leaf", &empty_features("fast"), "pub const COST: i64 = if cfg!(feature = \"fast\") { 1 } else { 2 };")
        .library("helper", "[dependencies]\nleaf = { path = '../leaf', features = ['fast'] }", "")
}

#[test]
fn a_forced_feature_is_unmeasurable_with_its_culprit() {
    let cases = [
        ("[dev-dependencies]\nhelper = { path = 'helper' }", "the dev-dependency `helper`"),
        ("[dev-dependencies]\napp = { path = '.', features = ['fast'] }", "the dev-dependency `app`"),
        (
            "[build-dependencies]\nhelper = { path = 'helper' }\n[workspace]\nresolver = '1'",
            "the build-dependency `helper`",
        ),
        ("helper = { path = 'helper' }\n[workspace]", "the dependency `helper`, a workspace member"),
    ];
    for (rest, culprit) in cases {
        let sandbox = forwarding(rest).with("build.rs", "fn main() {}");
        let study = sandbox.run("--json").json();
        assert_eq!(
            (&study["unmeasurable"][0]["feature"], &study["space"]["options"]),
            (&json!("fast"), &json!(["other"])),
            "{rest}"
        );
        sandbox.run("report").says("Unmeasurable: `fast`").says(culprit);
    }
    // Resolver 2 keeps a build-dependency's features apart.
    let apart = forwarding("[build-dependencies]\nhelper = { path = 'helper' }")
        .with("build.rs", "fn main() {}")
        .run("--json")
        .json();
    assert!(apart["unmeasurable"] == json!([]) && change(&apart["metrics"][0], &["fast"]) < -0.3);
}

#[test]
fn features_of_dependencies_and_settings_vary_without_an_edit() {
    let sandbox = forwarding("").with("src/main.rs", program("mid::COST * (1 + 2 * cfg!(panic = \"abort\") as i64)"));
    let before = sandbox.read("Cargo.toml");
    let study = sandbox.run("--json --bin app --include-features mid/fast --vary panic=unwind,abort").json();
    assert_eq!(study["space"]["size"], "4");
    assert_near(change(&study["metrics"][0], &["mid/fast"]), -0.5, 1e-9);
    sandbox.run("report").says("panic=abort (instead of unwind) +200%");
    sandbox.run("predict --features mid/fast").says("cost: 1.00");
    assert_eq!(sandbox.read("Cargo.toml"), before);
    sandbox.run("--bench b --vary panic=unwind,abort").exits(2).says("Cargo ignores `panic` for benches");
    sandbox.run("space --vary opt-level=4").exits(2).says("0, 1, 2, 3, s, z");
    sandbox.run("space --include-features mid/fats").exits(2).says("the nearest is `mid/fast`");
}

#[test]
fn profile_and_cpu_settings_reach_the_compiler() {
    let script = "fn main() { let v = |n| std::env::var(n).unwrap(); println!(\"cargo:rustc-env=SEEN={}{}\", v(\"OPT_LEVEL\"), v(\"CARGO_ENCODED_RUSTFLAGS\")) }";
    let sandbox = Sandbox::bin(
        "",
        &program("1 + env!(\"SEEN\").starts_with('s') as i64 + 2 * env!(\"SEEN\").contains(\"native\") as i64"),
    )
    .with("build.rs", script);
    let study = sandbox.run("--json --bin app --vary opt-level=3,s --vary target-cpu=generic,native --vary lto=false --vary codegen-units=1").json();
    assert_eq!(study["metrics"][0]["range"], json!([1.0, 4.0]));
}

#[test]
fn equal_executables_share_their_measurements() {
    let counting = "{ use std::io::Write; std::fs::File::options().append(true).create(true).open(\"../runs\").unwrap().write_all(b\"x\").unwrap(); 5 }";
    let sandbox = Sandbox::bin(&empty_features("a b c"), &program(counting));
    assert_eq!(sandbox.run("--json --bin app").json()["measured"], 8);
    assert!(sandbox.read("../runs").len() <= 8, "{} runs", sandbox.read("../runs").len());
}

#[test]
fn the_rules_behind_broken_sets_are_inferred_and_can_be_pasted() {
    let library = "#![cfg_attr(feature = \"nightly\", feature(test))]\n#[cfg(not(any(feature = \"x\", feature = \"y\")))] compile_error!(\"pick a backend\");";
    let script = "fn main() { assert!(!cfg!(all(feature = \"a\", feature = \"b\")), \"a and b clash\") }";
    let sandbox = Sandbox::bin(&empty_features("a b c nightly x y"), &program("10 + on!(\"c\")"))
        .with("src/lib.rs", library)
        .with("build.rs", script);
    let study = Ran::of(sandbox.command("--json --bin app", &[]).env("RUSTC_BOOTSTRAP", "-1")).json();
    let mut rules: Vec<&str> =
        study["broken"].as_array().unwrap().iter().map(|rule| rule["constraint"].as_str().unwrap()).collect();
    rules.sort_unstable();
    assert_eq!(rules, ["!(!x & !y)", "!(a & b)", "!(nightly)"]);
    assert!(study["failed"].as_array().unwrap().len() < 16, "46 sets are broken, and most should never be tried");
    let report = sandbox.run("report").says("the results cover the other 18 configurations").stdout;
    sandbox.run("predict --features x,nightly").exits(2).says("nothing with `nightly` on worked");
    sandbox.write("fourier.toml", report.lines().find(|line| line.contains("constraint =")).unwrap());
    assert_eq!(sandbox.run("space --json").json()["space"]["size"], "18");
}

#[test]
fn a_crate_that_never_builds_is_one_error() {
    Sandbox::bin(&empty_features("a b c d e f g h"), "fn main() { missing() }")
        .run("--bin app")
        .exits(4)
        .says("cannot find function `missing`")
        .says("the logs are in");
}

#[test]
fn a_source_edited_during_a_study_stops_it() {
    let editing = program("{ std::fs::write(\"src/lib.rs\", \"// edited\").unwrap(); 1 }");
    Sandbox::bin(&empty_features("a b c d"), &editing)
        .run("--bin app")
        .exits(2)
        .says("the sources changed during the study");
}

#[test]
fn disk_use_stays_bounded() {
    let script =
        "fn main() { std::fs::write(std::env::var(\"OUT_DIR\").unwrap() + \"/big\", vec![1; 20_000_000]).unwrap() }";
    let sandbox = Sandbox::bin(&empty_features("a b c d e"), &program("1 + on!(\"a\")")).with("build.rs", script);
    assert_eq!(sandbox.run("--json --bin app").json()["measured"], 32);
    let files = walkdir::WalkDir::new(sandbox.root.join("target")).into_iter().flatten();
    assert!(files.filter(|entry| entry.file_name() == "big").count() <= 16);
}

#[test]
fn size_memory_and_instructions_come_from_one_study() {
    let code = r#"#[cfg(feature = "table")] static TABLE: [u8; 300_000] = [1; 300_000];
        fn main() { use std::hint::black_box;
            #[cfg(feature = "table")] black_box(&TABLE);
            #[cfg(feature = "hungry")] black_box(vec![1u8; 40_000_000]);
            #[cfg(feature = "busy")] (0..20_000_000u32).for_each(|i| { black_box(i); }); }"#;
    let counts = if has_program("valgrind") { "--metric instructions" } else { "" };
    let study = Sandbox::bin(&empty_features("table hungry busy"), code)
        .run(&format!("--json --bin app --metric size --metric memory {counts}"))
        .json();
    let first = |name: &str| metric(&study, name)["effects"][0]["features"].clone();
    assert_eq!((first("size"), first("memory")), (json!(["table"]), json!(["hungry"])));
    assert!(counts.is_empty() || change(metric(&study, "instructions"), &["busy"]) > 1.0);
    let range = |end: usize| metric(&study, "memory")["range"][end].as_f64().unwrap();
    assert!(range(0) < 4e6 && range(1) > 4e7, "the child's own peak, from {} to {}", range(0), range(1));
}

#[test]
fn a_library_has_a_size_and_a_build_time_that_counts_shared_units_and_scripts() {
    // The script burns CPU time once; every configuration that uses it must be charged for it.
    let script = "fn main() { assert!(std::process::Command::new(\"sh\").args([\"-c\", \"ulimit -t 2; while :; do :; done\"]).status().is_ok()) }";
    let sandbox = Sandbox::package(
        "[dependencies]\nheavy = { path = 'heavy', optional = true }\n[features]\nbig = ['dep:heavy']\nidle = []",
    )
    .with("src/lib.rs", "#[cfg(feature = \"big\")] pub use heavy::DATA;")
    .library("heavy", "", "pub static DATA: [u8; 500_000] = [1; 500_000];")
    .with("heavy/build.rs", script)
    .with("heavy/Cargo.toml", manifest("heavy", ""));
    let study = sandbox.run("--json --metric size --metric build-time").json();
    assert_near(change(metric(&study, "size"), &["big"]), 500_000.0, 1000.0);
    for features in ["big", "big,idle"] {
        let time: Value = sandbox.run(&format!("predict --json --metric build-time --features {features}")).json();
        // The kernel enforces the limit by ticks, which overcount on a busy machine.
        assert!(time["predicted"].as_f64().unwrap() > 1e9, "{time}");
    }
    sandbox.run("--lib").exits(2).says("a library cannot be run");
}
