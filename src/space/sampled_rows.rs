//! The space that a table's rows were sampled from. Effects are differences between configurations that are one step
//! apart, and a sample of a large space has hardly any such pairs.

use super::{Config, Domain, Formula, Space};
use itertools::Itertools;

/// A pair of settings counts as avoided if chance would have shown it this often. Lower finds more rules, some false.
const MIN_EXPECTED_COUNT: f64 = 5.0;
/// So few rows may lie close together by chance.
const FEW_ROWS: f64 = 128.0;
/// The rows on which density is judged. Each is tried against every option.
const DENSITY_SAMPLE: usize = 256;
/// Rows are dense if this many in ten have a neighbour.
const DENSE_TENTHS: usize = 9;
/// Rows that are said to be all that is valid are believed, unless the rules that they show allow this many times more.
const MIN_WIDENING: f64 = 4.0;

impl Space {
    /// Where effects are averaged, for rows that are only those that happened to be measured.
    pub fn effect_domain_of_sample(&self) -> Domain {
        if self.domain.count() > FEW_ROWS && self.is_dense() { self.domain.clone() } else { self.with_inferred_rules() }
    }

    /// Where effects are averaged, for rows that are said to be all that is valid.
    pub fn effect_domain_of_table(&self) -> Domain {
        let wider = (!self.is_dense()).then(|| self.with_inferred_rules());
        wider.filter(|wider| wider.count() > MIN_WIDENING * self.domain.count()).unwrap_or_else(|| self.domain.clone())
    }

    /// Whether nearly every row has another that differs in one option.
    fn is_dense(&self) -> bool {
        let rows = self.domain.list_or_sample(DENSITY_SAMPLE, &mut crate::random::stream(0, "density", 0));
        let has_neighbour = |row: &&Config| {
            (0..self.width()).any(|option| self.domain.step(row, &[(option, !row.has(option))]).is_some())
        };
        rows.iter().filter(has_neighbour).count() * 10 >= rows.len() * DENSE_TENTHS
    }

    /// All configurations with one value for each choice, and with no pair that the rows clearly avoid.
    /// Where those rules are too tangled to count, the rows must do.
    fn with_inferred_rules(&self) -> Domain {
        let (rows, width) = (self.domain.list(usize::MAX).unwrap_or_default(), self.width());
        let columns = (0..width).map(|option| Config::from_fn(rows.len(), |row| rows[row].has(option))).collect_vec();
        let ones = columns.iter().map(|column| f64::from(column.distance(&Config::none(rows.len())))).collect_vec();
        let total = rows.len() as f64;
        let both = |a: usize, b: usize| (ones[a] + ones[b] - f64::from(columns[a].distance(&columns[b]))) / 2.0;
        let values_of = |column: &String| {
            let values =
                self.features.iter().filter(|feature| self.choice(&feature.name).is_some_and(|(own, _)| own == column));
            Formula::ExactlyOne(values.map(|feature| feature.on.clone()).collect())
        };
        let mut rules: Vec<Formula> = self.columns.iter().map(values_of).collect();
        // Neighbouring options of which every row has exactly one are a choice that was written out.
        for first in 0..width {
            let group =
                (first..width).take_while(|&next| (first..next).all(|other| both(other, next) == 0.0)).collect_vec();
            if group.iter().map(|&option| ones[option]).sum::<f64>() == total {
                rules.push(Formula::ExactlyOne(Formula::each(group)));
            }
        }
        let count = |option: usize, on: bool| if on { ones[option] } else { total - ones[option] };
        for [a, b] in (0..width).array_combinations() {
            let both = both(a, b);
            let counts = [
                (true, true, both),
                (true, false, ones[a] - both),
                (false, true, ones[b] - both),
                (false, false, total - ones[a] - ones[b] + both),
            ];
            let avoided = counts.into_iter().filter(|&(on_a, on_b, seen)| {
                seen == 0.0 && count(a, on_a) * count(b, on_b) / total >= MIN_EXPECTED_COUNT + (width as f64).ln()
            });
            rules.extend(avoided.map(|(on_a, on_b, _)| !Formula::all_of(&[(a, on_a), (b, on_b)])));
        }
        Domain::from_rules(width, rules).unwrap_or_else(|_| self.domain.clone())
    }
}
