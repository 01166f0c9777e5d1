//! The parsers, on seeded text made of the pieces that they know and of pieces that have tripped them.

mod checks;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const NUMBER: &str = "(0|1|2|7.5|-3|1e-320|1e-50|1e-9|1e12|1e50|-1e50|1.7e308)";

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn text(pattern: String) -> impl Strategy<Value = String> {
    prop::string::string_regex(&pattern).unwrap()
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn rules(text in r#"(a|b-|é|or|default|"x y"|"\({17}"|'|"|\\|!|&|\||\(|\)|->|<->|\^|=| ){0,8}"#) {
        checks::rule(&text);
    }

    #[test]
    fn feature_models(text in "(c [1-4] (a|b\"|or|x y|2|default|\\\\)\r?\n){0,4}p cnf [0-4] 2\n((-?[1-4] ){0,3}0[ \n]){2}(%|x|9)?") {
        checks::feature_model(&text);
    }

    #[test]
    fn tables(text in "(a,(b|a=2|default),t\n)?(([012x]|0,5|\"|)[,;\t]([01x-]|'=|)[,;\t][01.,\"-]{1,2}\r?\n){0,8}") {
        checks::table(&text);
    }

    #[test]
    fn program_output(text in text(format!("((fourier: ?[ab]?=|test a ... bench: |x fastest │ median|├─ a  |╰─ |│|{NUMBER}| ms|/iter| kB|é|inf){{1,8}}\n){{0,4}}"))) {
        checks::program_output(&text);
    }

    #[test]
    fn limits(text in text(format!("(size|é|<|>|=|{NUMBER}|MB| ){{0,5}}"))) {
        checks::limit(&text);
    }

    #[test]
    fn settings(text in text(format!("((gamma|budget|bench|lib|out|skip|vary|timeout|args|group_features|x) = ({NUMBER}|nan|true|'a b'|\\[\\]|\\[\\['a'\\], 2\\]|\\{{a = \\[1\\]\\}})\n){{0,3}}"))) {
        checks::settings(&text);
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn models_of_extreme_values(text in text(format!("a,b,c,t\n([01],[01],[012],{NUMBER}\n){{1,6}}"))) {
        checks::model_of_table(&text);
    }
}
