//! No passing failure is permanent, and a failure is put down to its real cause.

use crate::support::{Sandbox, change, empty_features, program, range, reporting};
use serde_json::json;

#[test]
fn runs_that_failed_for_a_passing_reason_are_tried_again() {
    let sandbox = Sandbox::package(&empty_features("a b c d e f g net"));
    let script = format!("{}; [ -z \"$net\" ] || printenv SERVER", reporting("100 + 200*net"));
    let down = sandbox.run_with("--command", &[&script]).exits(0).says("every set tried with `net` on failed");
    down.never_says("No feature matters");
    let up = sandbox.run_in(&[("SERVER", "up")], "--json --command", &[&script]).json();
    assert_eq!((&up["failed"], &up["broken"]), (&json!([]), &json!([])));
    assert!(up["reused"].as_u64().unwrap() > 30 && up["metrics"][0]["certificate"]["certified"] == true, "{up:#}");
    crate::support::assert_near(change(&up["metrics"][0], &["net"]), 2.0, 0.02);
}

#[test]
fn a_study_in_which_everything_failed_works_the_next_time() {
    let (sandbox, script) =
        (Sandbox::package(&empty_features("a b")), format!("printenv SERVER && {{ {}; }}", reporting("1 + a")));
    sandbox.run_with("--command", &[&script]).exits(4);
    assert_eq!(range(&sandbox.run_in(&[("SERVER", "up")], "--json --command", &[&script]).json()), [1.0, 2.0]);
}

#[test]
fn a_build_script_is_tried_again_and_rejected_code_is_not() {
    let build = r#"fn main() { if cfg!(feature = "fetch") && !std::env::vars().any(|(name, _)| name == "ONLINE") {
        panic!("failed to download the model") } }"#;
    let sandbox = Sandbox::bin(&empty_features("fetch bad"), &program("10 + 10 * on!(\"fetch\")"))
        .with("src/lib.rs", "#[cfg(feature = \"bad\")] compile_error!(\"no\");")
        .with("build.rs", build);
    assert_eq!(range(&sandbox.run("--bin app --json").json()), [10.0, 10.0]);
    let online = || sandbox.run_in(&[("ONLINE", "1")], "--bin app --json", &[]).json();
    assert_eq!(range(&online()), [10.0, 20.0]);
    assert_eq!(online()["built"], 0);
}

#[test]
fn a_compile_error_is_that_sets_failure_whatever_it_quotes() {
    let library = r#"#[cfg(feature = "quoting")] pub fn f() -> u8 { "failed to download: No space left on device" }
        pub struct Of<const N: u8>; impl<const N: u8> Of<N> { const OK: () = assert!(N == 0); }
        pub fn g() { let () = Of::<{ cfg!(feature = "constant") as u8 }>::OK; }"#;
    let sandbox = Sandbox::bin(&empty_features("quoting constant a b c"), &program("{ app::g(); 1 }"))
        .with("src/lib.rs", library);
    let study = sandbox.run("--bin app --json").json();
    let failed = study["failed"].as_array().unwrap();
    assert!(failed.iter().all(|failed| failed["stage"] == "compile"), "{failed:#?}");
    assert!(failed.iter().any(|failed| failed["reason"].as_str().unwrap().contains("evaluation")));
    assert_eq!((&study["measured"], &study["covered"]), (&json!(8), &json!("8")));
}
