//! `--table`, `fit` and `predict`, on files as people save them.

use crate::support::{Sandbox, assert_near, change, table};
use itertools::Itertools;
use serde_json::{Value, json};

pub fn cost(bits: &[f64]) -> f64 {
    100.5 * (1.0 - 0.4 * bits[0]) * (1.0 + 0.25 * bits[1]) * (1.0 + 0.5 * bits[1] * bits[2] * bits[3])
}

#[test]
fn a_table_study_finds_effects_up_to_the_third_order_and_predicts() {
    let sandbox = Sandbox::new().with("t.csv", table(10, cost));
    let study = sandbox.run("--table t.csv --json").json();
    let found = &study["metrics"][0];
    assert!(study["measured"].as_u64().unwrap() < 130 && found["certificate"]["certified"] == true);
    assert_near(change(found, &["f0"]), -0.4, 0.005);
    assert_near(change(found, &["f1", "f2", "f3"]), 0.5, 0.01);
    assert_near(change(found, &["f9"]), 0.0, 0.002);
    // The coefficient of f0 in the logarithm is half of its step, with the sign of f0 off.
    assert_eq!(
        (&found["spectrum"]["of"], &found["spectrum"]["terms"][0]["features"]),
        (&json!("logarithm"), &json!(["f0"]))
    );
    assert_near(found["spectrum"]["terms"][0]["coefficient"].as_f64().unwrap(), -0.6_f64.ln() / 2.0, 0.002);
    assert_eq!(sandbox.run("--table t.csv --json --out again").json(), study);
    assert_ne!(sandbox.run("--table t.csv --json --out other --seed 1").json(), study);

    sandbox.write(
        "rows.csv",
        "note,f9,f8,f7,f6,f5,f4,f3,f2,f1,f0\n\"x, y\",0,0,0,0,0,0,1,1,1,0\n=1+1,1,0,0,0,0,0,0,0,0,TRUE\n",
    );
    let rows = sandbox
        .run("predict --model again --table rows.csv")
        .exits(0)
        .says("f0,predicted \"x, y\",0")
        .says("'=1+1,1")
        .stdout;
    let predicted: Vec<f64> =
        rows.lines().skip(1).map(|line| line.rsplit(',').next().unwrap().parse().unwrap()).collect();
    assert_near(predicted[0], 188.4, 1.0);
    assert_near(predicted[1], 60.3, 0.5);
    sandbox.run("predict --model again --features f01").exits(2).says("no feature `f01`");
}

#[test]
fn a_budget_without_gamma_gives_an_estimate() {
    let sandbox = Sandbox::new().with("t.csv", table(10, cost));
    let study = sandbox.run("--table t.csv --json --budget 40").json();
    assert_eq!((&study["measured"], &study["metrics"][0]["certificate"]), (&json!(40), &Value::Null));
    assert_near(change(&study["metrics"][0], &["f0"]), -0.4, 0.01);
    assert!(!sandbox.run("report").says("Estimate, with no guarantee").stdout.to_lowercase().contains("certified"));
}

#[test]
fn a_function_that_cannot_be_learned_says_what_would_help() {
    let sandbox = Sandbox::new().with("t.csv", table(12, |bits| bits.iter().sum::<f64>() % 2.0));
    sandbox
        .run("--table t.csv --gamma 0.15 --budget 90")
        .exits(3)
        .says("Not certified")
        .says("the features explain too little");
}

#[test]
fn the_papers_algorithm_samples_or_computes_exactly() {
    let sandbox = Sandbox::new().with("t.csv", table(14, cost)).with("small.csv", table(5, cost));
    let sampled = sandbox
        .run("--table t.csv --json --algorithm paper --gamma 0.4 --delta 0.2 --range 0..200 --max-degree 2")
        .says("needs 4,645 builds")
        .json();
    assert_eq!(
        (&sampled["samples"], &sampled["metrics"][0]["spectrum"]["terms"][0]["features"]),
        (&json!(4645), &json!(["f0"]))
    );
    sandbox.run("--table small.csv --algorithm paper").exits(0).says("32 measured").says("Measured, not predicted");
    sandbox.run("--table t.csv --algorithm paper --gamma 0.4 --budget 50 --out short").exits(3).says("Not certified");
    sandbox.run("--table t.csv --t0 2").exits(2).says("go with --algorithm paper");
}

#[test]
fn fit_takes_choices_and_warns_of_new_values() {
    let row = |index: usize| {
        let (level, fast, codec) = (index % 3, index / 3 % 2, index / 6 % 3);
        let time = 10.0 * (1 + level) as f64 / (1 + fast) as f64 * [1.0, 1.1, 2.0][codec];
        format!("{},{fast},{},{},{time}\n", [1, 5, 9][level], ["gz", "xz", "zstd"][codec], 1234.5 + index as f64)
    };
    let sandbox =
        Sandbox::new().with("m.csv", format!("level,fast,codec,energy,time\n{}", (0..18).map(row).collect::<String>()));
    let fitted = sandbox
        .run("fit m.csv --json")
        .says("`energy` looks like a measurement")
        .says("`level` is taken as an option")
        .json();
    assert_eq!(fitted["metrics"][0]["certificate"], Value::Null);
    assert_near(change(&fitted["metrics"][0], &["fast"]), -0.5, 1e-6);
    sandbox.write("rows.csv", "codec,level,fast\nzstd,9.0,0\nlz4,1,1\n");
    sandbox.run("predict --table rows.csv").exits(0).says("zstd,9.0,0,60").says("never saw `codec=lz4`");
    sandbox.run("fit m.csv --where codec=gz --ignore energy").exits(0).says("6 measured");
    sandbox.run("fit m.csv --metric tmie").exits(2).says("the nearest is `time`");
}

#[test]
fn fit_finds_effects_in_a_sparse_sample() {
    let all = table(14, cost);
    // These 64 scattered rows hold every setting of the four options that matter.
    let sample = all.lines().enumerate().filter(|(index, _)| *index == 0 || (index - 1) * 5003 % (1 << 14) < 64);
    let sandbox = Sandbox::new().with("m.csv", itertools::join(sample.map(|(_, line)| line), "\n"));
    assert_near(change(&sandbox.run("fit m.csv --json").json()["metrics"][0], &["f0"]), -0.4, 0.01);
}

#[test]
fn files_as_people_save_them_give_the_clean_files_result() {
    let clean = table(4, cost);
    let (header, body) = clean.split_once('\n').unwrap();
    let each_row = |change: &dyn Fn(&str) -> String| body.lines().map(|line| change(line) + "\n").collect::<String>();
    let words = |on: &str, off: &str| {
        each_row(&|line| {
            itertools::join(
                line.split(',')
                    .map(|cell| [("1", on), ("0", off)].iter().find(|word| word.0 == cell).map_or(cell, |word| word.1)),
                ",",
            )
        })
    };
    let variants: Vec<Vec<u8>> = vec![
        clean.replace(',', ";").replace('.', ",").into(),
        clean.replace(',', "\t").into(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        clean.replace(',', " , ").replace('\n', "\n\n,,,,\n").into(),
        format!("Benchmark results,,,,\nexported 2 May, by hand\n\n{clean}").into(),
        format!("sep=;\n{}", clean.replace(',', ";")).into(),
        format!("{header}\n{}", words("TRUE", "false")).into(),
        format!("{header}\n{}", words("yes", "No")).into(),
        format!("{header}\n{}", words("x", "")).into(),
        format!("host,{header},\n{}", each_row(&|line| format!("a,{line},"))).into(),
        format!("{clean}{clean}").into(),
        format!("{header},remarks\n{}", each_row(&|line| format!("{line},fine"))).into(),
    ];
    let effects = |contents: &[u8]| {
        Sandbox::new().with("t.csv", contents).run("--table t.csv --json").json()["metrics"][0]["effects"].clone()
    };
    let accents = |second: &str| effects(format!("c,t\né,1\nx,2\n{second},1\n").as_bytes());
    assert_eq!(accents("e\u{301}"), accents("é"));
    let expected = effects(clean.as_bytes());
    variants.iter().enumerate().for_each(|(index, variant)| assert_eq!(effects(variant), expected, "variant {index}"));
}

#[test]
fn a_file_that_is_wrong_or_ambiguous_names_the_row_and_the_cause() {
    let refusal = |contents: &str| Sandbox::new().with("t.csv", contents).run("fit t.csv").exits(2);
    refusal("a,t\n0,1\n1,fast\n").says("line 3, column `t`: `fast` is not a finite number");
    refusal("a,t\n0,\"1,234\"\n1,\"2,345\"\n").says("decimal comma or a thousands separator");
    refusal("a,b,t\n0,1,5\n1,0,6\n1,7\n").says("line 4 has 2 cells, but the header has 3");
    refusal("a,a,t\n0,1,5\n").says("two columns are named `a`");
    refusal(&table(4, cost).replacen("\n1,", "\nture,", 1)).says("line 3, column `f0`: `ture` is neither on nor off");
    refusal("c,t\ngz,1\nxz,2\nGz,3\ngz,4\n").says("line 4, column `c`: `Gz` may be the same value as `gz`");
    refusal("t,a,b\n1.5,0,0\n2.5,0,1\n3.5,1,0\n").says("`b`, looks like an option, and `t` like a measurement");
    refusal("a,t\n0,1\n1,1e200\n").says("line 3, column `t`: `1e200` is outside the limits");
    refusal("").says("expected a header");
}

/// A table of scattered rows of 24 options, hardly any two of which are one step apart.
fn scattered(rows: u64) -> String {
    let row = |index: u64| {
        let mut random = cargo_fourier::internals::stream(index, "row", 0);
        let bits: Vec<f64> = (0..24).map(|_| f64::from(rand::RngExt::random::<bool>(&mut random))).collect();
        format!(
            "{},{}\n",
            itertools::join(&bits, ","),
            cost(&bits) * bits[4..10].iter().map(|bit| 1.0 + 0.1 * bit).product::<f64>()
        )
    };
    (0..24).map(|option| format!("f{option},")).chain(["cost\n".to_owned()]).chain((0..rows).map(row)).collect()
}

#[test]
fn a_table_that_samples_a_large_space_gives_each_options_own_effect() {
    let sandbox = Sandbox::new().with("t.csv", scattered(1500));
    let found = &sandbox.run("--table t.csv --json").json()["metrics"][0];
    assert_near(change(found, &["f0"]), -0.4, 0.01);
    assert!(
        found["effects"].as_array().unwrap().iter().all(|effect| effect["along"] == json!({ "on": [], "off": [] }))
    );
}

#[test]
fn the_spectrum_of_a_large_fit_covers_every_option_that_matters() {
    let fitted = Sandbox::new().with("t.csv", scattered(1500)).run("fit t.csv --json").json();
    let terms = fitted["metrics"][0]["spectrum"]["terms"].as_array().unwrap();
    let singles = terms.iter().filter(|term| term["features"].as_array().unwrap().len() == 1);
    assert!(singles.count() >= 8, "{terms:?}");
}

#[test]
fn one_stray_pair_of_rows_does_not_stand_for_an_option() {
    // `zip` comes with `level` in every row but one, which was measured on a bad day.
    let row = |index: u32| {
        format!(
            "{},{1},{1},{2}\n",
            itertools::join((0..7).map(|bit| index >> bit & 1), ","),
            index >> 7,
            100 + 10 * (index >> 7)
        )
    };
    let rows: String = (0..256).map(row).collect();
    let sandbox = Sandbox::new().with("t.csv", format!("a,b,c,d,e,f,g,zip,level,t\n{rows}0,0,0,0,0,0,0,1,0,500\n"));
    sandbox.run("fit t.csv").exits(0).says("zip (with level) +10%");
}

#[test]
fn names_with_spaces_and_quotes_can_be_given_in_flags() {
    let sandbox = Sandbox::new()
        .with("t.csv", table(3, |bits| 1.0 + bits[0] + 2.0 * bits[1]).replace("f0,f1", "use cache,\"5\"\" disk\""));
    sandbox.run("--table t.csv").exits(0);
    sandbox.run_with("predict --features", &["use cache,f2"]).says("cost: 2.00");
    assert_eq!(sandbox.run_with("best --json --table t.csv --require", &["use cache"]).json()["value"], 2.0);
    let flags = ["--skip", "use cache", "--constraint", r#""5"" disk" -> f2"#];
    assert_eq!(sandbox.run_with("space --json --table t.csv", &flags).json()["space"]["size"], "3");
}

#[test]
fn the_values_of_a_choice_are_compared_with_the_first() {
    let rows: String = (1..=12)
        .cartesian_product(0..2)
        .map(|(level, fast)| format!("{level},{fast},{}\n", level * 10 - fast))
        .collect();
    Sandbox::new().with("t.csv", format!("level,fast,t\n{rows}")).run("fit t.csv").says("level=12 (instead of 1)");
}
