//! A model of measurements that already exist. Nothing says that they were drawn at random, so nothing is certified.

use super::fitted::Fitted;
use super::ledger::Metric;
use super::{Findings, MAX_OPTIONS};
use crate::error::{Result, refuse};
use crate::oracle::table::Table;
use crate::space::{Config, Domain, Formula, Space};
use itertools::Itertools;

pub fn fit(table: &Table) -> Result<Findings> {
    let space = &table.space;
    if space.width() > MAX_OPTIONS {
        refuse!("{} options are more than the limit of {MAX_OPTIONS}; leave some out with --ignore", space.width());
    }
    let rows = space.domain.list(usize::MAX).unwrap_or_default();
    let domain = plausible(space, &rows)?;
    let fit = |(index, name): (usize, &String)| {
        let metric = Metric { name: name.clone(), unit: String::new(), baseline: None, varies: false, noise: 0.0 };
        Fitted::estimated(space.width(), table.data(index), metric)
            .map(|fitted| fitted.explained(space, &domain, &[], &[]))
    };
    let metrics = table.metrics.iter().enumerate().filter_map(fit).try_collect()?;
    Ok(Findings { measured: rows.len(), metrics, accepts_any_row: true, ..Findings::empty(space) })
}

/// The configurations over which effects are averaged. A sample has few pairs of rows that differ in one option, so
/// these are all that keep the sample's evident rules: one value for each choice, and no pair that it clearly avoids.
fn plausible(space: &Space, rows: &[Config]) -> Result<Domain> {
    /// A pair counts as avoided if chance would have shown it this often.
    const EXPECTED: f64 = 5.0;
    let flips = |row: &Config| {
        (0..space.width()).filter(|&option| space.domain.contains(&row.with(&[(option, !row.has(option))]))).count()
    };
    let dense = rows.iter().step_by(rows.len().div_ceil(256)).map(flips).filter(|&flips| flips > 0).count() * 10
        >= rows.len().min(256) * 9;
    if dense && rows.len() > 128 {
        return Ok(space.domain.clone());
    }
    let columns =
        (0..space.width()).map(|option| Config::from_fn(rows.len(), |row| rows[row].has(option))).collect_vec();
    let ones = columns.iter().map(|column| column.ones().count() as f64).collect_vec();
    let total = rows.len() as f64;
    let both = |a: usize, b: usize| (ones[a] + ones[b] - f64::from(columns[a].distance(&columns[b]))) / 2.0;
    let values_of = |column: &String| {
        space
            .features
            .iter()
            .filter(|feature| space.choice(&feature.name).is_some_and(|(own, _)| own == column))
            .map(|feature| feature.on.clone())
            .collect()
    };
    let mut rules: Vec<Formula> = space.columns.iter().map(|column| Formula::ExactlyOne(values_of(column))).collect();
    // Neighbouring options of which every row has exactly one are a choice that was written out.
    for first in 0..space.width() {
        let apart = (first..space.width()).take_while(|&next| (first..next).all(|other| both(other, next) == 0.0));
        let group = apart.collect_vec();
        if group.iter().map(|&option| ones[option]).sum::<f64>() == total {
            rules.push(Formula::ExactlyOne(Formula::each(group)));
        }
    }
    for [a, b] in (0..space.width()).array_combinations() {
        let counts = [
            (true, true, both(a, b)),
            (true, false, ones[a] - both(a, b)),
            (false, true, ones[b] - both(a, b)),
            (false, false, total - ones[a] - ones[b] + both(a, b)),
        ];
        let count = |option: usize, on: bool| if on { ones[option] } else { total - ones[option] };
        let avoided = counts.into_iter().filter(|&(on_a, on_b, seen)| {
            seen == 0.0 && count(a, on_a) * count(b, on_b) / total >= EXPECTED + (space.width() as f64).ln()
        });
        rules.extend(avoided.map(|(on_a, on_b, _)| !Formula::all_of(&[(a, on_a), (b, on_b)])));
    }
    Domain::ruled(space.width(), rules)
}
