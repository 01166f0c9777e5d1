//! Reports: Markdown, CSV, and the HTML page in a real browser.

use crate::support::{Ran, Sandbox, assert_near, has_program, table, wait_until};
use cargo_fourier::internals::write_script;
use serde_json::{Value, json};

const HOSTILE: [&str; 4] = [
    "</script><script>document.title='pwned'</script>",
    "<img/src=x/onerror=document.title='pwned'>",
    "=cmd|'x'!A1",
    "<!--`*[a](b)",
];

/// A study whose first options have hostile names. The fifth implies the sixth, which excludes the seventh.
fn hostile_study() -> Sandbox {
    let names = HOSTILE
        .into_iter()
        .chain(["std", "alloc", "tiny", "p", "q", "r"])
        .zip(1..)
        .map(|(name, number)| format!("c {number} {name}\n"));
    let sandbox =
        Sandbox::new().with("m.dimacs", format!("{}p cnf 10 2\n-5 6 0\n-6 -7 0\n", names.collect::<String>()));
    let script = "n=${#FOURIER_FEATURES}; echo \"fourier: <b>t</b>=$((100 + n + n*n*n % 23)) ms\"; echo fourier: signed=$((50 - n))";
    sandbox.run_with("--dimacs m.dimacs --gamma 0.3 --out ../o --command", &[script]).exits(0);
    sandbox
}

/// Opens a page, clicks these checkboxes in turn, and gives what the panel showed after each click.
fn drive(sandbox: &Sandbox, page: &str, clicks: &[usize]) -> Value {
    let script = include_str!("drive.js");
    sandbox.write(
        "../drive.html",
        format!(
            "<iframe src='{page}' data-clicks='{}'></iframe><output></output><script>{script}</script>",
            json!(clicks)
        ),
    );
    let mut browser = std::process::Command::new("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    browser.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", sandbox.root.with_file_name("profile").display()));
    browser.args(["--allow-file-access-from-files", "--dump-dom"]).arg(sandbox.root.with_file_name("drive.html"));
    let dom = Ran::of(&mut browser).exits(0).stdout;
    let encoded = dom.split_once("<output>").unwrap().1.split_once("</output>").unwrap().0;
    serde_json::from_slice(&hex::decode(encoded).unwrap()).unwrap()
}

fn assert_agrees_with_predict(sandbox: &Sandbox, model: &str, shown: &Value) {
    for step in shown["steps"].as_array().unwrap() {
        let features =
            itertools::join(step["features"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()), ",");
        let predicted = sandbox.run_with(&format!("predict --json --model {model}"), &["--features", &features]).json();
        for (index, metric) in predicted["metrics"].as_array().unwrap().iter().enumerate() {
            assert_near(step["values"][index].as_f64().unwrap(), metric["predicted"].as_f64().unwrap(), 1e-4);
        }
    }
}

#[test]
fn the_what_if_panel_follows_the_rules_and_agrees_with_predict() {
    if !has_program("chromium") {
        return;
    }
    let sandbox = hostile_study();
    let shown = drive(&sandbox, "o/report.html", &[4, 6, 0, 1, 2, 3, 7, 8, 5, 9, 1]);
    assert_eq!(
        (&shown["steps"][0]["features"], &shown["steps"][1]["features"]),
        (&json!(["std", "alloc"]), &json!(["tiny"]))
    );
    assert_agrees_with_predict(&sandbox, "../o", &shown);
    assert!(HOSTILE.iter().all(|name| shown["labels"].as_array().unwrap().contains(&json!(name))));
    assert!(shown["title"] != "pwned" && shown["injected"] == 0 && shown["requests"] == 0, "{shown:#}");
}

#[test]
fn the_panel_evaluates_every_kind_of_model() {
    if !has_program("chromium") {
        return;
    }
    let sandbox = Sandbox::new()
        .with("t.csv", table(13, crate::tables::cost))
        .with("few.csv", itertools::join(table(6, crate::tables::cost).lines().step_by(3), "\n"));
    for (command, out) in [
        ("--table t.csv --algorithm paper --gamma 0.4", "paper"),
        ("--table t.csv --budget 20", "budget"),
        ("fit few.csv", "fit"),
    ] {
        sandbox.run(&format!("{command} --out ../{out}")).exits(0);
        assert_agrees_with_predict(
            &sandbox,
            &format!("../{out}"),
            &drive(&sandbox, &format!("{out}/report.html"), &[0, 1, 2, 3, 4, 5, 0]),
        );
    }
}

#[test]
fn names_stay_text_in_markdown_and_in_the_csv_that_fit_reads_back() {
    let sandbox = hostile_study();
    let markdown = sandbox.run("report --model ../o --markdown --csv ../m.csv --html ../page.html").exits(0).stdout;
    assert!(markdown.contains("| &lt;/script&gt;") && !markdown.contains('<') && !markdown.contains("[a](b)"));
    assert_eq!(sandbox.read("../page.html"), sandbox.read("../o/report.html"));
    assert!(sandbox.read("../m.csv").contains(",'=cmd|"));
    let (study, fitted) = (sandbox.run("report --model ../o --json").json(), sandbox.run("fit ../m.csv --json").json());
    assert_eq!((&fitted["space"]["options"], &fitted["measured"]), (&study["space"]["options"], &study["measured"]));
    assert_eq!(fitted["metrics"][0]["range"], study["metrics"][1]["range"]);
}

#[test]
fn open_hands_the_page_to_the_users_browser() {
    let sandbox = hostile_study();
    write_script(&sandbox.root.join("browser"), r#"cp "$1" "$0.got""#).unwrap();
    sandbox.run_in(&[("BROWSER", &sandbox.path("browser"))], "report --model ../o/model.json --open", &[]).exits(0);
    wait_until("the browser has the page", || sandbox.read_so_far("browser.got") == sandbox.read("../o/report.html"));
}
