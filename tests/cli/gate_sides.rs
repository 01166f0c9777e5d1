//! The two sides of a gate differ only in the change, and all of the change counts.

use crate::support::{Ran, Sandbox, empty_features, has_nightly, manifest, number_in, program, script};
use cargo_fourier::internals::write_script;
use serde_json::json;

const BIN: &str = "check --base HEAD --bin app";
const COMMAND: &[&str] = &["--command", "sh run.sh"];

#[test]
fn a_file_that_is_read_counts_whatever_its_name_place_or_ignore_status() {
    for file in ["app/ignored.dat", "at-root.txt", "app/README.md", "app/.hidden", "app/corpus.rs"] {
        // The name is put together at run time, so nothing shows that it is read.
        let code = program(&number_in(&format!("[\"{}\", \"{}\"].concat()", &file[..2], &file[2..])));
        let sandbox = Sandbox::new()
            .with("Cargo.toml", "[workspace]\nmembers = ['app']\nresolver = '2'")
            .library("app", "", "")
            .with("app/src/main.rs", code)
            .with(file, "10")
            .committed();
        sandbox.with(".gitignore", "*.dat").with(file, "30").run(BIN).exits(1).says("cost is 200% higher");
    }
}

#[test]
fn a_shared_library_from_a_build_script_is_part_of_the_program() {
    let build = |cost: &str| {
        format!(
            r#"fn main() {{ let out = std::env::var("OUT_DIR").unwrap();
            assert!(std::process::Command::new("cc").args(["-shared", "-fPIC", "w.c", "-o", &format!("{{out}}/libw.so"), {cost}]).status().unwrap().success());
            println!("cargo:rustc-link-search=native={{out}}\ncargo:rustc-link-lib=dylib=w"); }}"#
        )
    };
    let sandbox = Sandbox::bin(
        "[dependencies]\nsys = { path = 'sys' }\n[features]\nslow = ['sys/slow']",
        &program("unsafe { sys::work() }"),
    )
    .library("sys", &empty_features("slow"), "extern \"C\" { pub fn work() -> i32; }")
    .with("sys/w.c", "int work(void) { return COST; }")
    .with("sys/build.rs", build(r#"if cfg!(feature = "slow") { "-DCOST=20" } else { "-DCOST=10" }"#))
    .committed();
    assert_eq!(crate::support::range(&sandbox.run("--bin app --json").json()), [10.0, 20.0]);
    sandbox.with("sys/build.rs", build("\"-DCOST=50\"")).run(BIN).exits(1).says("cost is 400% higher");
}

#[test]
fn an_absolute_path_into_the_repository_leads_each_side_to_its_own_files() {
    let sandbox = Sandbox::new();
    let dependency = format!("[dependencies]\ndep = {{ path = '{}' }}", sandbox.path("dep"));
    let sandbox = sandbox
        .with("Cargo.toml", manifest("app", &dependency))
        .with("src/main.rs", program("dep::COST"))
        .library("dep", "", "pub const COST: u8 = 10;")
        .with("b.sh", script("10"))
        .committed()
        .with("dep/src/lib.rs", "pub const COST: u8 = 30;")
        .with("b.sh", script("40"));
    sandbox.run(BIN).exits(1).says("cost is 200% higher");
    let (script, root) = (sandbox.path("b.sh"), sandbox.path(""));
    for command in [format!("sh '{script}'"), format!("sh {}", script.replace(' ', "\\ ")), "sh \"$TOP/b.sh\"".into()] {
        sandbox.run_in(&[("TOP", &root)], "check --base HEAD --command", &[&command]).exits(1).says("300% higher");
    }
    std::os::unix::fs::symlink(&sandbox.root, sandbox.root.join("../alias")).unwrap();
    sandbox.run_with("check --base HEAD --command", &["sh ../alias/b.sh"]).exits(2).says("from the working tree");
}

#[test]
fn a_setup_that_writes_to_one_place_serves_each_side_in_turn() {
    let sandbox = Sandbox::bin("", &program("10")).with("cost", "10").with("../shared/none", "").committed();
    let sandbox = sandbox.with("src/main.rs", program("30")).with("cost", "30");
    let shared = sandbox.root.with_file_name("shared").display().to_string();
    let check = |setup: &str, command: &str| {
        sandbox.run_in(&[("CARGO_TARGET_DIR", &shared)], "check --base HEAD", &["--setup", setup, "--command", command])
    };
    let run = format!("{shared}/debug/app");
    check("cargo build", &run).exits(1).says("200% higher");
    let report = format!("echo fourier: cost=$(cat {shared}/cost)");
    check(&format!("cp cost {shared}/cost"), &report).exits(1).says("200% higher");
    std::fs::remove_file(format!("{shared}/cost")).unwrap();
    check(&format!("cp -u cost {shared}/cost"), &report).exits(2).says("both would run the same thing");
    let unbuilt = sandbox.run_in(&[("CARGO_TARGET_DIR", &shared)], "check --base HEAD --command", &[&run]);
    unbuilt.exits(2).says("both sides would run the same build");
}

#[test]
fn a_cache_in_the_temporary_folder_is_not_shared() {
    let cached =
        |cost: u8| format!("f=${{TMPDIR:-/tmp}}/cache; [ -e $f ] || echo {cost} > $f; echo fourier: cost=$(cat $f)");
    let sandbox =
        Sandbox::package("").with("run.sh", cached(10)).committed().with("run.sh", cached(30)).with("../tmp/none", "");
    let temporary = sandbox.root.with_file_name("tmp").display().to_string();
    sandbox.run_in(&[("TMPDIR", &temporary)], "check --base HEAD", COMMAND).exits(1).says("200% higher");
}

#[test]
fn what_git_does_not_hold_serves_both_sides() {
    let code = |cost: u8| program(&format!("{cost} * if cfg!(tuned) {{ 1 }} else {{ 4 }}"));
    let sandbox = Sandbox::bin("", &code(10)).with(".gitignore", ".cargo").committed().with("src/main.rs", code(20));
    sandbox.write(".cargo/config.toml", "[build]\nrustflags = ['--cfg', 'tuned']");
    sandbox.run(BIN).exits(1).says("cost is 100% higher");
}

#[test]
fn each_side_has_its_own_toolchain_unless_the_user_chose_one() {
    if !has_nightly() {
        return;
    }
    let build = r#"fn main() { let version = std::process::Command::new(std::env::var("RUSTC").unwrap()).arg("-V").output().unwrap();
        println!("cargo:rustc-env=VERSION={}", String::from_utf8_lossy(&version.stdout).trim()) }"#;
    let sandbox =
        Sandbox::bin("", &program("10 + 20 * env!(\"VERSION\").contains(\"nightly\") as u8")).with("build.rs", build);
    let sandbox = sandbox.committed().with("rust-toolchain.toml", "[toolchain]\nchannel = 'nightly'");
    let through_cargo = |first: &[&str]| {
        let own = std::path::Path::new(env!("CARGO_BIN_EXE_cargo-fourier")).with_file_name("");
        let mut cargo = std::process::Command::new("cargo");
        cargo.args(first).arg("fourier").args(BIN.split(' ')).current_dir(&sandbox.root);
        cargo.env("PATH", format!("{}:{}", own.display(), std::env::var("PATH").unwrap()));
        for name in ["CARGO", "RUSTUP_TOOLCHAIN", "RUSTUP_TOOLCHAIN_SOURCE", "CARGO_TARGET_DIR"] {
            cargo.env_remove(name);
        }
        Ran::of(cargo.env("XDG_CACHE_HOME", sandbox.path("../cache")))
    };
    through_cargo(&[]).exits(1).says("200% higher");
    through_cargo(&["+nightly"]).exits(0);
}

#[test]
fn a_toolchain_that_rustup_left_us_reaches_neither_side() {
    let sandbox = Sandbox::package(&empty_features("a")).committed();
    let sysroot = Ran::of(std::process::Command::new("rustc").args(["--print", "sysroot"])).stdout;
    sandbox.write("toolchain/bin/rustc", "");
    write_script(&sandbox.root.join("toolchain/bin/rustc"), &format!("exec '{}/bin/rustc' \"$@\"", sysroot.trim()))
        .unwrap();
    // One inside the repository would be moved to the base's copy, as other paths are.
    let left = [("RUSTUP_TOOLCHAIN", &*sandbox.path("toolchain")), ("RUSTUP_TOOLCHAIN_SOURCE", "toolchain-file")];
    let command = "! env | grep -q '^RUSTUP_TOOLCHAIN=' && echo fourier: cost=1";
    sandbox.run_in(&left, "check --base HEAD --command", &[command]).exits(0).never_says("Not checked");
}

#[test]
fn a_metric_that_is_added_after_an_inconclusive_run_is_compared_for_every_set() {
    let code = |extra: &str| program(&format!("{{ {extra} 10 }}"));
    let sandbox = Sandbox::bin(&empty_features("a"), &code("")).committed();
    sandbox.write("src/main.rs", code("#[cfg(not(feature = \"a\"))] std::hint::black_box(&[1u8; 2_000_000]);"));
    sandbox.run(&format!("{BIN} --metric cost --budget 1")).exits(3);
    sandbox.run(&format!("{BIN} --metric cost --metric size")).exits(1).says("`a` off: size is");
}

#[test]
fn comparisons_of_an_inconclusive_run_are_dropped_when_the_workload_changes() {
    let cost = |factor: &str| script(&format!("100 + {factor} * (1 - a) * $(printenv WORK)"));
    let sandbox =
        Sandbox::package(&empty_features("a")).with("run.sh", cost("0")).committed().with("run.sh", cost("100"));
    sandbox.run_in(&[("WORK", "0")], "check --base HEAD --budget 1", COMMAND).exits(3);
    sandbox.run_in(&[("WORK", "1")], "check --base HEAD", COMMAND).exits(1).says("`a` off");
}

#[test]
fn a_metric_that_goes_missing_under_one_feature_is_no_pass() {
    let printing = |condition: &str| format!("{}; if {condition}; then echo fourier: other=5; fi", script("10"));
    let sandbox = Sandbox::package(&empty_features("a b c")).with("run.sh", printing("true")).committed();
    sandbox.write("run.sh", printing("[ -z \"$b\" ]"));
    sandbox
        .run_with("check --base HEAD", COMMAND)
        .exits(1)
        .says("`b` on: worked before, and now fails: it gives no `other`");
    sandbox.run_with("check --base HEAD --exactly b", COMMAND).exits(1);
}

#[test]
fn the_base_has_the_ignored_corpus_and_can_ask_git() {
    let build = r#"fn main() { for words in [["rev-parse", "HEAD"], ["describe", "--tags"]] {
        assert!(std::process::Command::new("git").args(words).status().unwrap().success()) } }"#;
    let read = ["\"corpus/n\"", "\"untracked\"", "\"../outside\"", "\"target/data/n\""].map(number_in).join(" + ");
    let code = |factor: u8| program(&format!("{factor} * ({read})"));
    let sandbox = Sandbox::bin("", &code(1)).with("build.rs", build).with(".gitignore", "corpus\ntarget").committed();
    sandbox.git("tag v1");
    ["corpus/n", "untracked", "../outside", "target/data/n"].iter().for_each(|path| sandbox.write(path, "5"));
    sandbox.run(BIN).exits(0).says("Not in git, so both sides had them: untracked");
    let sandbox = sandbox.with("src/main.rs", code(2));
    sandbox.run(BIN).exits(1).says("(20.0 to 40.0)");
    let left = walkdir::WalkDir::new(sandbox.root.with_file_name("cache")).into_iter().flatten();
    assert_eq!(left.filter(|entry| entry.path().is_file()).count(), 0, "copies of ignored files must not stay");
}

#[test]
fn a_submodule_may_have_moved() {
    let data = Sandbox::new().with("n", "10").committed();
    let sandbox = Sandbox::package("").with("run.sh", script("$(cat old/n)")).committed();
    let add = ["-c", "protocol.file.allow=always", "submodule", "add", &data.path(""), "old"];
    Ran::of(std::process::Command::new("git").args(add).current_dir(&sandbox.root)).exits(0);
    ["commit -m submodule", "mv old new"].iter().for_each(|words| drop(sandbox.git(words)));
    let sandbox = sandbox.with("run.sh", script("$(cat new/n)"));
    sandbox.run_with("check --base HEAD", COMMAND).exits(0);
    sandbox.with("new/n", "30").run_with("check --base HEAD", COMMAND).exits(1).says("200% higher");
}

#[test]
fn a_feature_is_named_only_if_flipping_it_undoes_the_harm() {
    let sandbox =
        Sandbox::package(&empty_features("a b c d e f g h i j k l")).with("run.sh", script("100")).committed();
    let sandbox = sandbox.with("run.sh", script("100 + 100 * c * (1 - k)"));
    for (seed, budget) in itertools::iproduct!(0..6, [9, 1000]) {
        let ran = sandbox.run_with(&format!("check --base HEAD --json --seed {seed} --budget {budget}"), COMMAND);
        let when = &ran.document()["regressions"][0]["when"];
        assert!(*when == json!({ "on": ["c"], "off": ["k"] }) || when.is_null() && budget == 9, "{when} with {seed}");
    }
    let unnamed = sandbox.run_with("check --base HEAD --seed 0 --budget 9", COMMAND).exits(1);
    unnamed.says("did not show which is to blame").never_says("accept");
}

#[test]
fn the_figures_in_one_line_agree() {
    // The medians of the two sides, 20 and 60, are not those of any one round.
    let stepping =
        |values: &str| format!("echo >> turn; set {values}; shift $(($(wc -l < turn) % 3)); echo fourier: t=$1");
    let sandbox = Sandbox::package("").with(".gitignore", "turn").with("run.sh", stepping("10 20 50")).committed();
    let shown = sandbox.with("run.sh", stepping("60 55 200")).run_with("check --base HEAD", COMMAND).exits(1).stdout;
    let figures = regex::Regex::new(r"is ([\d,]+)% higher \(([\d.]+) to ([\d.]+)\)").unwrap().captures(&shown).unwrap();
    let [percent, base, new] = figures.extract().1.map(|number| number.replace(',', "").parse::<f64>().unwrap());
    crate::support::assert_near(percent, 100.0 * (new / base - 1.0), 0.5);
}

#[test]
fn sets_that_do_not_build_on_the_base_are_explained_and_no_longer_drawn() {
    let sandbox = Sandbox::bin(&empty_features("a b c d e nightly"), "fn main() {}")
        .with("src/lib.rs", "#[cfg(feature = \"nightly\")] compile_error!(\"needs nightly\");")
        .committed();
    let check = format!("{BIN} --metric size --share 15%");
    let passed = sandbox.run(&format!("{check} --json")).json();
    assert_eq!(passed["unbuildable"], json!([{ "on": ["nightly"], "off": [] }]));
    assert!(passed["failed_on_base"].as_array().unwrap().len() <= 8 && passed["clean"] == 20, "{passed:#}");
    sandbox.run(&check).says("Not checked: sets with `nightly` on").says("needs nightly");
}

#[test]
fn figures_for_a_history_are_never_an_empty_list() {
    let table = crate::support::table(3, |bits| 100.0 + bits[0]);
    let sandbox = Sandbox::new().with("old.csv", &table).with("new.csv", &table);
    sandbox.run("check --table new.csv --base-table old.csv --github-benchmark g.json --exactly f0").exits(0);
    let figures: serde_json::Value = serde_json::from_str(&sandbox.read("g.json")).unwrap();
    assert_eq!((&figures[0]["name"], &figures[0]["value"]), (&json!("cost [f0]"), &json!(101.0)));
}

#[test]
fn a_metric_that_was_asked_for_cannot_be_removed() {
    let sandbox = Sandbox::package("").with("run.sh", "echo fourier: t=1; echo fourier: u=1").committed();
    let sandbox = sandbox.with("run.sh", "echo fourier: t=1");
    sandbox.run_with("check --base HEAD --metric t --metric u", COMMAND).exits(1).says("it gives no `u`");
}

#[test]
fn a_package_that_git_ignores_has_no_base() {
    let sandbox =
        Sandbox::new().with(".gitignore", "*\n!.gitignore").committed().with("Cargo.toml", manifest("app", ""));
    sandbox.with("src/main.rs", program("1")).run(BIN).exits(2).says("git does not track");
}

#[test]
fn too_much_to_copy_is_refused_before_any_is() {
    let sandbox = Sandbox::package("").with(".gitignore", "huge").with("run.sh", script("1")).committed();
    std::fs::File::create(sandbox.root.join("huge")).unwrap().set_len(21_000_000_000).unwrap();
    sandbox.run_with("check --base HEAD", COMMAND).exits(2).says("the limit of 20.0 GB").says("huge");
}

#[test]
fn the_defaults_are_compared_though_one_of_them_is_gone() {
    let sandbox = Sandbox::package("[features]\ndefault = ['fast']\nfast = []\na = []")
        .with("run.sh", script("300 - 200*fast"))
        .committed();
    let sandbox = sandbox.with("Cargo.toml", manifest("app", "[features]\ndefault = ['quick']\nquick = []\na = []"));
    sandbox.run_with("check --base HEAD", COMMAND).exits(1).says("cost is 200% higher");
    sandbox.run_with("check --base HEAD --accept fast", COMMAND).exits(0);
}

#[test]
fn the_base_makes_its_own_of_what_was_made_from_the_change() {
    let cached = "[ -e cache ] || cp spec cache; echo fourier: cost=$(cat cache)";
    let sandbox =
        Sandbox::package("").with("run.sh", cached).with("spec", "10").with(".gitignore", "cache").committed();
    let sandbox = sandbox.with("spec", "30").with("cache", "30");
    sandbox.run_with("check --base HEAD", COMMAND).exits(1).says("200% higher");
    let set_up = ["--setup", "cp -u spec cache", "--command", "echo fourier: cost=$(cat cache)"];
    sandbox.with("spec", "40").run_with("check --base HEAD", &set_up).exits(1).says("300% higher");
}

#[test]
fn generated_code_that_the_base_cannot_make_is_no_pass() {
    let sandbox = Sandbox::bin("", &program("include!(\"made.rs\")"))
        .with("spec", "10")
        .with(".gitignore", "made.rs")
        .committed();
    let sandbox = sandbox.with("spec", "30").with("src/made.rs", "30");
    sandbox.run(BIN).exits(2).says("src/made.rs is not in git and may have been made from the change");
}
