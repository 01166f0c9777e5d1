//! A library's size is what its users pay.

use crate::support::{Sandbox, assert_near, empty_features, metric};
use serde_json::Value;

const LIBRARY: &str = r#"
    #[no_mangle] pub extern "C" fn base(index: usize) -> u8 { std::hint::black_box(&[1u8; 10_000])[index] }
    #[cfg(feature = "table")] #[no_mangle] pub extern "C" fn table() -> *const u8 { [2u8; 40_000].as_ptr() }
    #[cfg(feature = "leaf")] pub fn leaf() -> &'static [u8] { &[3; 20_000] }
    #[cfg(feature = "dependency")] pub fn small(index: usize) -> u8 { big::used(index) }"#;
const DEPENDENCY: &str = "pub static UNUSED: [u8; 3_000_000] = [4; 3_000_000];
    #[inline(never)] pub fn used(index: usize) -> u8 { std::hint::black_box(&[5u8; 5_000])[index] }";

fn library(rest: &str) -> Sandbox {
    let features = format!("{}dependency = ['dep:big']\n", empty_features("table leaf"));
    Sandbox::package(&format!("[dependencies]\nbig = {{ path = 'big', optional = true }}\n{features}{rest}"))
        .with("src/lib.rs", LIBRARY)
        .library("big", "", DEPENDENCY)
}

fn size(sandbox: &Sandbox, flags: &str) -> f64 {
    sandbox.run(&format!("predict --json --metric size {flags}")).json()["predicted"].as_f64().unwrap()
}

#[test]
fn a_rust_library_costs_what_a_program_keeps_of_it() {
    let sandbox = library("[profile.release]\nlto = true\n[profile.release.package.big]\nopt-level = 1");
    sandbox.run("--lib --metric size").exits(0).says("`size` is that of the code that a program keeps");
    let base = size(&sandbox, "--lib --features=");
    assert_near(base, 10_000.0, 1500.0);
    for (feature, bytes) in [("table", 40_000.0), ("leaf", 20_000.0), ("dependency", 5_000.0)] {
        assert_near(size(&sandbox, &format!("--lib --features {feature}")) - base, bytes, 1000.0);
    }
}

#[test]
fn the_artifact_that_ships_is_measured() {
    let study = |rest: &str, subject: &str| -> Value {
        let sandbox = library(rest).with("examples/plugin.rs", LIBRARY);
        metric(&sandbox.run(&format!("{subject} --metric size --json --include-features table")).json(), "size").clone()
    };
    let shared = [
        study("[lib]\ncrate-type = ['rlib', 'staticlib', 'cdylib']", "--lib"),
        study("[[example]]\nname = 'plugin'\ncrate-type = ['cdylib']", "--example plugin"),
    ];
    for size in shared {
        let [min_by_score, most] = [0, 1].map(|end| size["range"][end].as_f64().unwrap());
        assert!(size["size_of"] == "the shared library" && most < 1e6, "{size:#}");
        assert_near(most - min_by_score, 40_000.0, 5000.0);
    }
    assert_near(study("[lib]\ncrate-type = ['staticlib']", "--lib")["range"][1].as_f64().unwrap(), 50_000.0, 2000.0);
    Sandbox::package("[lib]\nproc-macro = true").run("--lib --metric size").exits(2).says("has no size");
}

#[test]
fn a_static_library_with_its_own_runtime_has_a_size() {
    let runtime = "#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }";
    let sandbox = library("[lib]\ncrate-type = ['staticlib']\n[profile.release]\npanic = 'abort'")
        .with("src/lib.rs", format!("#![no_std]\n{runtime}{}", LIBRARY.replace("std::", "core::")));
    let [min_by_score, most] =
        crate::support::range(&sandbox.run("--lib --metric size --json --include-features table").json());
    assert_near(most - min_by_score, 40_000.0, 1000.0);
}
