//! Input at and past the stated limits, with little memory to spare.

use crate::support::{Ran, Sandbox, empty_features};
use itertools::Itertools;

fn capped(sandbox: &Sandbox, words: &str, more: &[&str]) -> Ran {
    sandbox.run_limited("-d 1500000", words, more)
}

#[test]
fn a_table_past_a_limit_is_refused() {
    let refusal = |contents: String| capped(&Sandbox::new().with("t.csv", contents), "fit t.csv", &[]).exits(2);
    let wide = |columns: usize, values: usize| {
        let row = |row: usize| {
            (0..columns).map(|column| (row * (column + 1) / 7 + (column >> (row % 13))) % values).join(",")
        };
        format!(
            "{},t\n{}",
            (0..columns).map(|column| format!("f{column}")).format(","),
            (0..200).map(|index| format!("{},{index}.5", row(index))).format("\n")
        )
    };
    refusal(format!("a,t\n{}", "0,5\n1,6\n".repeat(1_000_001))).says("the limit of 2,000,000 rows");
    refusal(wide(5000, 2)).says("5001 columns are more than the limit");
    refusal(wide(4000, 2)).says("options are more than the limit of 1000");
    refusal(wide(4000, 20)).says("more values than the limit");
    refusal(format!(
        "a,t{0}\n{1}{2}",
        ",".repeat(4990),
        format!("0,5{}\n", ",".repeat(4990)).repeat(60),
        "1,6\n".repeat(1_000_000)
    ))
    .says("100,000,000 cells");
    refusal("a,b,t\n0,1,5\n1,1,6\n\"0,0,7\n1,0,8\n".into())
        .says("line 4 has 1 cell, but the header has 3; is a quote left open?");
    capped(&Sandbox::new(), "fit /dev/zero", &[]).exits(2).says("larger than the limit of 256.0 MB");
}

#[test]
fn feature_models_at_the_limit_are_counted_or_refused() {
    let space = |units: &[i32], flags: &str| {
        let chain = (1..10_000).map(|variable| format!("-{variable} {} 0\n", variable + 1));
        let clauses = chain.chain(units.iter().map(|unit| format!("{unit} 0\n"))).collect_vec();
        let sandbox = Sandbox::new().with("m.dimacs", format!("p cnf 10000 {}\n{}", clauses.len(), clauses.concat()));
        capped(&sandbox, &format!("space --json --dimacs m.dimacs {flags}"), &[])
    };
    assert_eq!(space(&[], "").json()["space"]["size"], "10001");
    assert_eq!(space(&[1], "").json()["space"]["size"], "1");
    space(&[1, -10_000], "").exits(2).says("contradict each other").says("and perhaps others");
    space(&[], "--sample 1000000").exits(2).says("more than the limit of 5,000,000");
}

#[test]
fn a_flood_of_output_is_cut_off() {
    let run = |script: &str| capped(&Sandbox::package(""), "--command", &[script]);
    run("yes").exits(4).says("printed more than the limit");
    run("seq 3000000 | sed 's/.*/fourier: m&=1/'").exits(2).says("more metrics than the limit of 2000");
    run("seq 3000000 | sed 's/.*/test b& ... bench: 1 ns\\/iter/'")
        .exits(2)
        .says("more metrics than the limit of 2000");
}

#[test]
fn too_many_features_and_too_long_a_rule_are_refused() {
    let package =
        |count: usize| Sandbox::package(&empty_features(&(0..count).map(|index| format!("f{index}")).join(" ")));
    capped(&package(10_001), "space", &[]).exits(2).says("more than the limit of 10000");
    capped(&package(1001), "--command true", &[]).exits(2).says("more than a study's limit of 1000");
    let long = package(1).with("fourier.toml", format!("constraint = '{}f0'", "f0 | ".repeat(20_000)));
    capped(&long, "space", &[]).exits(2).says("longer than the limit of 100000 bytes");
}
