//! The parsers, on seeded text: some well formed, and some made of the pieces that have tripped them.

mod checks;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use std::cell::Cell;

const NUMBER: &str = "(0|1|2|7.5|-3|1e-320|1e-50|1e-9|1e12|1e50|-1e50|1.7e308)";

/// Runs a check on texts that match a pattern, and gives the share that it accepted.
fn accepted(cases: u32, pattern: &str, check: impl Fn(&str) -> bool) -> f64 {
    let config =
        ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() };
    let count = Cell::new(0);
    let run = |text: String| {
        count.set(count.get() + u32::from(check(&text)));
        Ok(())
    };
    TestRunner::new(config).run(&prop::string::string_regex(pattern).unwrap(), run).unwrap();
    f64::from(count.get()) / f64::from(cases)
}

/// A check says nothing about a text that is refused, so a fair share of the well-formed ones must get through.
#[track_caller]
fn holds(check: impl Fn(&str) -> bool, well_formed: &str, pieces: &str) {
    let [of_well_formed, of_pieces] = [well_formed, pieces].map(|pattern| accepted(1000, pattern, &check));
    assert!(of_well_formed > 0.3 && of_pieces < 1.0, "{of_well_formed} and {of_pieces} were accepted");
}

#[test]
fn rules() {
    let name = r#"(!|not )?(a|b-|é|default|"x y"|"or"|"a""b")"#;
    let term = format!(r"({name}|!?\({name} (&|\||->|<->|\^) {name}\))");
    holds(
        checks::rule,
        &format!(r"{term}( (&|\||and|or) {term}){{0,3}}( (->|<->|\^) {term})?"),
        r#"(a|b-|é|or|default|"x y"|"\({17}"|'|"|\\|!|&|\||\(|\)|->|<->|\^|=| ){0,8}"#,
    );
}

#[test]
fn feature_models() {
    holds(
        checks::feature_model,
        "(c 1 (a|or)\r?\n)?(c 2 (b\"|x y)\n)?(c 3 (default|\\\\)\n)?p cnf 4 3\n((-?[1-4] ){1,3}0[ \n]){3}%?",
        "(c [1-4] (a|b\"|or|x y|2|default|\\\\)\r?\n){0,4}p cnf [0-4] 2\n((-?[1-4] ){0,3}0[ \n]){2}(%|x|9)?",
    );
}

#[test]
fn tables() {
    let with = |separator: &str| {
        let header = ["a", "(b|a=2|default)", "t"].join(separator);
        let row = ["[012x]", "(0|1|yes|no)", r#"([1-9][0-9]|7\.5|"3"|)"#].join(separator);
        format!("{header}\r?\n({row}\r?\n){{2,8}}")
    };
    holds(
        |text| checks::table(text).is_some(),
        &[",", ";", "\t"].map(with).join("|"),
        "(a,(b|a=2|default),t\n)?(([012x]|0,5|\"|)[,;\t]([01x-]|'=|)[,;\t][01.,\"-]{1,2}\r?\n){0,8}",
    );
}

#[test]
fn program_output() {
    let pieces = format!(
        r"((fourier: ?[ab]?=|test a ... bench: |x fastest │ median|├─ a  |╰─ |│|time:   \[|\]|{NUMBER}| ms|/iter| kB|é|inf){{1,8}}\n){{0,4}}"
    );
    let time = "(1|7\\.5|999) (ns|µs|ms|s)";
    let lines = [
        format!("fourier: [ab]={NUMBER}( ms)?"),
        format!(r"test a \.\.\. bench: +{time}/iter \(\+/- 1\)"),
        format!(r"(a|é b) +time:   \[{time} {time} {time}\]"),
        format!(
            "x     fastest │ slowest │ median │ mean │ samples │ iters\n╰─ a  {time} │ {time} │ {time} │ {time} │ [1-9] │ 9"
        ),
        format!(
            r#"\{{"module_path":"a","profiles":\[\{{"data":\{{"total":\{{"metrics":\{{"Ir":\{{"values":\{{"new":{NUMBER}\}}{{6}}\]\}}"#
        ),
    ];
    for line in lines {
        holds(checks::program_output, &format!("(é\n)?{line}\n"), &pieces);
    }
}

#[test]
fn limits() {
    holds(
        checks::limit,
        &format!("(size|é) ?[<>]=? ?{NUMBER}(MB| ms)?"),
        &format!("(size|é|<|>|=|{NUMBER}|MB| ){{0,5}}"),
    );
}

#[test]
fn settings() {
    holds(
        checks::settings,
        "(gamma = 0\\.[1-9]\n)?(budget = (7|'7')\n)?(bench = 'a b'\n|lib = true\n)?(skip = \\['a'\\]\n)?(timeout = [1-9]\n)?",
        &format!(
            "((gamma|budget|bench|lib|out|skip|vary|timeout|args|group_features|x) = ({NUMBER}|nan|true|'a b'|\\[\\]|\\[\\['a'\\], 2\\]|\\{{a = \\[1\\]\\}})\n){{0,3}}"
        ),
    );
}

#[test]
fn models_of_extreme_values() {
    let share = accepted(100, &format!("a,b,c,t\n([01],[01],[012],{NUMBER}\n){{1,6}}"), checks::model_of_table);
    assert!(share > 0.2, "{share}");
}
