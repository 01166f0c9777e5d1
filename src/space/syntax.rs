//! The text of a rule, such as `simd -> (std & !tiny)`.

use super::Formula;
use crate::error::{Result, refuse};
use winnow::ascii::multispace0;
use winnow::combinator::{alt, delimited, not, opt, preceded, repeat, separated, terminated};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, take_till};

// Far beyond any written rule. They bound the parser's time and its stack.
const MAX_LENGTH: usize = 100_000;
const MAX_NESTING: usize = 16;

type NamedFormula = Formula<String>;
type Parsed<T> = Result<T, EmptyError>;

/// Reads a rule. From the tightest binding: `!`, `&`, `|`, then `->`, `<->` or `^`.
pub fn parse_rule(text: &str) -> Result<NamedFormula> {
    if text.len() > MAX_LENGTH {
        refuse!("a rule is longer than the limit of {MAX_LENGTH} bytes");
    }
    let depths = text.split('"').step_by(2).flat_map(str::chars).scan(0, |depth: &mut usize, c| {
        *depth = (*depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        Some(*depth)
    });
    if depths.max().unwrap_or(0) > MAX_NESTING {
        refuse!("a rule nests parentheses deeper than the limit of {MAX_NESTING}");
    }
    match terminated(relation, multispace0).parse(text) {
        Ok(formula) => Ok(formula),
        Err(error) => refuse!(
            "cannot read the rule `{text:.200}` at column {}; write feature names joined by !, &, |, ->, <-> and parentheses",
            text[..error.offset()].chars().count() + 1
        ),
    }
}

/// A name as it must be written in a rule.
pub fn quote_name(name: &str) -> String {
    let plain = name.chars().all(is_name_char) && !["and", "or", "not"].contains(&name);
    if plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

fn is_name_char(c: char) -> bool {
    !c.is_whitespace() && !"!&|()<>^,\"'".contains(c)
}

fn bare_name<'a>(input: &mut &'a str) -> Parsed<&'a str> {
    repeat::<_, _, (), _, _>(1.., preceded(not(alt(("->", "=>"))), one_of(is_name_char))).take().parse_next(input)
}

fn token<'a>(symbol: &'static str, word: &'static str) -> impl Parser<&'a str, (), EmptyError> {
    preceded(multispace0, alt(((symbol, opt(symbol)).void(), bare_name.verify(move |name: &str| name == word).void())))
}

fn relation(input: &mut &str) -> Parsed<NamedFormula> {
    let left = disjunction(input)?;
    let operator = preceded(multispace0, alt(("<->", "<=>", "->", "=>", "^")));
    Ok(match opt((operator, disjunction)).parse_next(input)? {
        None => left,
        Some(("->" | "=>", right)) => left.implies(right),
        Some(("^", right)) => Formula::ExactlyOne(vec![left, right]),
        Some((_, right)) => Formula::ExactlyOne(vec![left, !right]),
    })
}

fn disjunction(input: &mut &str) -> Parsed<NamedFormula> {
    let conjunction = separated(1.., negation, token("&", "and")).map(|parts| join(parts, Formula::All));
    separated(1.., conjunction, token("|", "or")).map(|parts| join(parts, Formula::Any)).parse_next(input)
}

fn join(mut parts: Vec<NamedFormula>, many: fn(Vec<NamedFormula>) -> NamedFormula) -> NamedFormula {
    if parts.len() == 1 { parts.remove(0) } else { many(parts) }
}

fn negation(input: &mut &str) -> Parsed<NamedFormula> {
    let not_operator = alt(("!", bare_name.verify(|name: &str| name == "not")));
    let negations: usize = repeat(0.., preceded(multispace0, not_operator)).parse_next(input)?;
    // Inside quotes, a quote is written twice.
    let quoted = repeat(1.., delimited('"', take_till(0.., '"'), '"')).map(|parts: Vec<&str>| parts.join("\""));
    let name = alt((quoted.verify(|name: &String| !name.is_empty()), bare_name.map(str::to_owned))).map(Formula::On);
    let atom = preceded(multispace0, alt((delimited('(', relation, (multispace0, ')')), name))).parse_next(input)?;
    Ok(if negations % 2 == 1 { !atom } else { atom })
}
