//! Feature models in DIMACS CNF, with `c NUMBER NAME` comments for the names.

use super::definition::MAX_FEATURES;
use super::{Definition, Formula, Rule};
use crate::error::{Result, refuse};
use itertools::Itertools;
use std::collections::HashMap;

const MAX_CLAUSES: usize = 100_000;

pub fn parse(text: &str) -> Result<Definition> {
    let mut names: HashMap<usize, String> = HashMap::new();
    let mut header: Option<(usize, usize)> = None;
    let mut clauses: Vec<(usize, Vec<i64>)> = Vec::new();
    let mut open = Vec::new();
    let mut number = 0;
    for line in text.split_inclusive('\n').flat_map(|line| line.trim_end().split('\r')) {
        number += 1;
        match *line.split_whitespace().collect_vec() {
            ["%", ..] => break,
            ["c", variable, ref name @ ..] if !name.is_empty() => {
                // A trailing `$` marks a helper variable in Kconfig exports.
                if let Ok(variable) = variable.trim_end_matches('$').parse() {
                    names.insert(variable, name.join(" "));
                }
            }
            [first, ..] if first.starts_with('c') => {}
            ["p", ref rest @ ..] => {
                let ("cnf", Ok(variables), Ok(count), None) =
                    (rest.first().copied().unwrap_or(""), field(rest, 1), field(rest, 2), header)
                else {
                    refuse!("line {number}: expected one header, `p cnf VARIABLES CLAUSES`");
                };
                if variables > MAX_FEATURES || count > MAX_CLAUSES {
                    refuse!("line {number}: the limits are {MAX_FEATURES} variables and {MAX_CLAUSES} clauses");
                }
                header = Some((variables, count));
            }
            ref words => {
                for word in words {
                    let Some((variables, _)) = header else {
                        refuse!("line {number}: expected the header `p cnf VARIABLES CLAUSES` first")
                    };
                    match word.parse::<i64>() {
                        Ok(0) => clauses.push((number, std::mem::take(&mut open))),
                        Ok(literal) if literal.unsigned_abs() <= variables as u64 => open.push(literal),
                        _ => refuse!("line {number}: `{word}` is not one of the {variables} variables"),
                    }
                }
            }
        }
    }
    let Some((variables, count)) = header else { refuse!("the header `p cnf VARIABLES CLAUSES` is missing") };
    if !open.is_empty() {
        clauses.push((number, open));
    }
    if clauses.len() != count {
        refuse!("the header promises {count} clauses, but there are {}", clauses.len());
    }
    let names =
        (1..=variables).map(|variable| names.remove(&variable).unwrap_or_else(|| variable.to_string())).collect_vec();
    if let Some(name) = names.iter().duplicates().next() {
        refuse!("two variables are named `{name}`");
    }
    let name = |literal: i64| &names[literal.unsigned_abs() as usize - 1];
    let rule = |(line, clause): (usize, Vec<i64>)| Rule {
        text: format!(
            "{} (line {line})",
            clause.iter().map(|&l| format!("{}{}", if l < 0 { "!" } else { "" }, name(l))).join(" | ")
        ),
        formula: Formula::Any(clause.iter().map(|&l| Formula::literal(name(l).clone(), l > 0)).collect()),
    };
    Ok(Definition { rules: clauses.into_iter().map(rule).collect(), ..Definition::of(&names) })
}

fn field(words: &[&str], index: usize) -> Result<usize, std::num::ParseIntError> {
    words.get(index).unwrap_or(&"").parse()
}
