//! Other learners, from smartcore, on the same rows.

use crate::systems::System;
use cargo_fourier::{Config, Formula};
use itertools::Itertools;
use smartcore::ensemble::random_forest_regressor::{RandomForestRegressor, RandomForestRegressorParameters};
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::linear::linear_regression::LinearRegression;
use smartcore::tree::decision_tree_regressor::DecisionTreeRegressor;

pub type Peer = fn(&System, &[usize], &[Config]) -> Vec<f64>;

/// A column for each term, which is 1 where all of the term's options are on.
fn matrix<'a>(terms: &[Vec<usize>], configs: impl IntoIterator<Item = &'a Config>) -> DenseMatrix<f64> {
    let row = |config: &Config| {
        terms.iter().map(|term| f64::from(term.iter().all(|&option| config.has(option)))).collect_vec()
    };
    DenseMatrix::from_2d_vec(&configs.into_iter().map(row).collect_vec()).expect("the rows are equally long")
}

fn singles(system: &System) -> Vec<Vec<usize>> {
    (0..system.space.width()).map(|option| vec![option]).collect()
}

fn training(system: &System, terms: &[Vec<usize>], rows: &[usize]) -> (DenseMatrix<f64>, Vec<f64>) {
    (matrix(terms, rows.iter().map(|&row| &system.configs[row])), rows.iter().map(|&row| system.values[row]).collect())
}

pub fn cart(system: &System, rows: &[usize], configs: &[Config]) -> Vec<f64> {
    let (x, y) = training(system, &singles(system), rows);
    DecisionTreeRegressor::fit(&x, &y, Default::default())
        .and_then(|tree| tree.predict(&matrix(&singles(system), configs)))
        .expect("CART fits")
}

/// 100 trees that may split on any option, as scikit-learn's default forest has.
pub fn forest(system: &System, rows: &[usize], configs: &[Config]) -> Vec<f64> {
    let (x, y) = training(system, &singles(system), rows);
    let parameters = RandomForestRegressorParameters::default().with_n_trees(100).with_m(system.space.width());
    RandomForestRegressor::fit(&x, &y, parameters)
        .and_then(|forest| forest.predict(&matrix(&singles(system), configs)))
        .expect("the forest fits")
}

/// SPL Conqueror's learner: forward selection of options, and of interactions that extend a term already chosen,
/// for as long as the Bayesian information criterion improves.
pub fn stepwise(system: &System, rows: &[usize], configs: &[Config]) -> Vec<f64> {
    let count = rows.len() as f64;
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let mut basis = vec![vec![count.sqrt().recip(); rows.len()]];
    let remainder = |basis: &[Vec<f64>], mut column: Vec<f64>| {
        for unit in basis {
            let part = dot(unit, &column);
            column.iter_mut().zip(unit).for_each(|(entry, unit)| *entry -= part * unit);
        }
        column
    };
    let mut terms: Vec<Vec<usize>> = Vec::new();
    while terms.len() < rows.len() / 2 {
        let residual = remainder(&basis, rows.iter().map(|&row| system.values[row]).collect());
        let longer = terms
            .iter()
            .cartesian_product(0..system.space.width())
            .map(|(term, option)| [&term[..], &[option]].concat());
        let candidates = singles(system).into_iter().chain(longer).filter_map(|term| {
            let column = remainder(
                &basis,
                rows.iter().map(|&row| f64::from(term.iter().all(|&option| system.configs[row].has(option)))).collect(),
            );
            let length = dot(&column, &column).sqrt();
            (length > 1e-6).then(|| {
                (
                    (dot(&column, &residual) / length).powi(2),
                    term,
                    column.iter().map(|entry| entry / length).collect_vec(),
                )
            })
        });
        let pays =
            |gain: f64| terms.is_empty() || -count * (-gain / dot(&residual, &residual)).ln_1p() > 2.0 * count.ln();
        let Some((_, term, unit)) =
            cargo_fourier::internals::min_by_score(candidates, |candidate| -candidate.0).filter(|best| pays(best.0))
        else {
            break;
        };
        terms.push(term);
        basis.push(unit);
    }
    let (x, y) = training(system, &terms, rows);
    LinearRegression::fit(&x, &y, Default::default())
        .and_then(|line| line.predict(&matrix(&terms, configs)))
        .expect("the regression fits")
}

/// SPL Conqueror's sampling: for each option and each pair, the valid row with them on and the fewest others.
pub fn pairwise_rows(system: &System) -> Vec<usize> {
    let width = system.space.width();
    let smallest = |set: Vec<usize>| {
        system.space.domain.narrowed(Formula::All(Formula::each(set))).ok()?.nearest(&Config::none(width))
    };
    (0..=2)
        .flat_map(|size| (0..width).combinations(size))
        .filter_map(smallest)
        .map(|config| system.row(&config))
        .unique()
        .collect()
}
