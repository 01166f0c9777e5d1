//! The Cholesky factorisation, and what follows from it.
//!
//! `ndarray` has a fast matrix product but no factorisations. Each routine here halves its rows, which leaves nearly
//! all of the arithmetic to that product.

use super::vector::subtract_rows;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, s};
use std::ops::Range;

/// Blocks of this many rows are not halved. Smaller ones waste the product's set-up; larger ones, its speed.
const LEAF_ROWS: usize = 16;
/// The rows or columns of a triangle that go into one product, when inverting and when factorising.
/// Narrow bands skip more of the other triangle, but take more products.
const INVERSE_BAND: usize = 48;
const UPDATE_BAND: usize = 128;

/// The upper triangular U with UᵀU = K, for a positive definite K.
pub struct Cholesky {
    /// What lies under the diagonal has no meaning.
    upper: Array2<f64>,
}

impl Cholesky {
    /// `None` unless `matrix` is finite and positive definite. Only its upper triangle counts.
    pub fn new(mut matrix: Array2<f64>) -> Option<Cholesky> {
        factorise_rows(matrix.view_mut())?;
        Some(Cholesky { upper: matrix })
    }

    /// ln det K.
    pub fn log_determinant(&self) -> f64 {
        2.0 * self.upper.diag().iter().map(|entry| entry.ln()).sum::<f64>()
    }

    /// U⁻ᵀ B. The product of two of its columns is aᵀ K⁻¹ b, for those columns a and b of B.
    pub fn whiten(&self, mut columns: Array2<f64>) -> Array2<f64> {
        substitute_forward(self.upper.view(), columns.view_mut());
        columns
    }

    /// U⁻ᵀ b.
    pub fn whiten_vector(&self, mut vector: Array1<f64>) -> Array1<f64> {
        for (i, row) in self.upper.outer_iter().enumerate() {
            let solved = vector[i] / row[i];
            vector[i] = solved;
            vector.slice_mut(s![i + 1..]).scaled_add(-solved, &row.slice(s![i + 1..]));
        }
        vector
    }

    /// K⁻¹ b.
    pub fn solve(&self, vector: Array1<f64>) -> Array1<f64> {
        let mut vector = self.whiten_vector(vector);
        for (i, row) in self.upper.outer_iter().enumerate().rev() {
            vector[i] = (vector[i] - row.slice(s![i + 1..]).dot(&vector.slice(s![i + 1..]))) / row[i];
        }
        vector
    }

    /// K⁻¹.
    pub fn inverse(&self) -> Array2<f64> {
        let (size, lower) = (self.upper.nrows(), inverse_transpose(self.upper.view()));
        let mut inverse = Array2::zeros((size, size));
        for Range { start, end } in bands(size, INVERSE_BAND) {
            let (left, right) = (lower.slice(s![start.., start..end]), lower.slice(s![start.., ..end]));
            general_mat_mul(1.0, &left.t(), &right, 0.0, &mut inverse.slice_mut(s![start..end, ..end]));
            let (mut above, band) = inverse.multi_slice_mut((s![..start, start..end], s![start..end, ..start]));
            above.assign(&band.t());
        }
        inverse
    }

    /// The diagonal of K⁻¹ from entry `first` on, which needs only the last block of U.
    pub fn inverse_diagonal_from(&self, first: usize) -> Array1<f64> {
        squared_column_norms(&inverse_transpose(self.upper.slice(s![first.., first..])))
    }
}

pub fn squared_column_norms(matrix: &Array2<f64>) -> Array1<f64> {
    let mut norms = Array1::zeros(matrix.ncols());
    for row in matrix.rows() {
        norms.zip_mut_with(&row, |norm, entry| *norm += entry * entry);
    }
    norms
}

/// Turns the first rows of a positive definite matrix into those of its factor.
fn factorise_rows(mut rows: ArrayViewMut2<f64>) -> Option<()> {
    if rows.nrows() <= LEAF_ROWS {
        for i in 0..rows.nrows() {
            let (done, mut rest) = rows.view_mut().split_at(Axis(0), i);
            let pivot = rest[(0, i)] - done.column(i).dot(&done.column(i));
            if !pivot.is_finite() || pivot <= 0.0 {
                return None;
            }
            subtract_rows(rest.row_mut(0), done.column(i), done.view(), 1.0 / pivot.sqrt());
            rest[(0, i)] = pivot.sqrt();
        }
        return Some(());
    }
    let half = half_of(rows.nrows());
    let (mut top, mut bottom) = rows.multi_slice_mut((s![..half, ..], s![half.., half..]));
    factorise_rows(top.view_mut())?;
    let above = top.slice(s![.., half..]);
    for Range { start, end } in bands(bottom.nrows(), UPDATE_BAND) {
        let (left, right) = (above.slice(s![.., start..end]), above.slice(s![.., start..]));
        general_mat_mul(-1.0, &left.t(), &right, 1.0, &mut bottom.slice_mut(s![start..end, start..]));
    }
    factorise_rows(bottom)
}

/// Replaces `columns` by U⁻ᵀ times them.
fn substitute_forward(upper: ArrayView2<f64>, mut columns: ArrayViewMut2<f64>) {
    if upper.nrows() <= LEAF_ROWS {
        for i in 0..upper.nrows() {
            let (done, mut rest) = columns.view_mut().split_at(Axis(0), i);
            subtract_rows(rest.row_mut(0), upper.column(i), done.view(), 1.0 / upper[(i, i)]);
        }
        return;
    }
    let half = half_of(upper.nrows());
    let (mut top, mut bottom) = columns.split_at(Axis(0), half);
    substitute_forward(upper.slice(s![..half, ..half]), top.view_mut());
    general_mat_mul(-1.0, &upper.slice(s![..half, half..]).t(), &top, 1.0, &mut bottom);
    substitute_forward(upper.slice(s![half.., half..]), bottom);
}

/// U⁻ᵀ, which is lower triangular.
fn inverse_transpose(upper: ArrayView2<f64>) -> Array2<f64> {
    let size = upper.nrows();
    let mut lower = Array2::eye(size);
    for Range { start, end } in bands(size, INVERSE_BAND) {
        substitute_forward(upper.slice(s![start.., start..]), lower.slice_mut(s![start.., start..end]));
    }
    lower
}

fn bands(size: usize, width: usize) -> impl Iterator<Item = Range<usize>> {
    (0..size).step_by(width).map(move |start| start..size.min(start + width))
}

/// About half, in whole leaves.
fn half_of(rows: usize) -> usize {
    (rows / 2).next_multiple_of(LEAF_ROWS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::{assert_close, numbers};

    fn assert_all_close<'a>(found: impl IntoIterator<Item = &'a f64>, expected: impl IntoIterator<Item = &'a f64>) {
        itertools::zip_eq(found, expected).for_each(|(&found, &expected)| assert_close(found, expected, 1e-9));
    }

    #[test]
    fn results_meet_their_definitions_across_leaves_and_bands() {
        for size in [1, LEAF_ROWS, LEAF_ROWS + 1, INVERSE_BAND + 1, 2 * UPDATE_BAND + 45] {
            let random =
                |columns, seed| Array2::from_shape_vec((size, columns), numbers(size * columns, seed)).unwrap();
            let (root, columns) = (random(size, 0), random(7, 1));
            let matrix = root.t().dot(&root) + Array2::<f64>::eye(size);
            let cholesky = Cholesky::new(matrix.clone()).unwrap();
            let (inverse, whitened) = (cholesky.inverse(), cholesky.whiten(columns.clone()));
            assert_all_close(&inverse.dot(&matrix), &Array2::eye(size));
            assert_all_close(&whitened.t().dot(&whitened), &columns.t().dot(&inverse).dot(&columns));
            assert_all_close(&matrix.dot(&cholesky.solve(columns.column(0).to_owned())), columns.column(0));
            assert_all_close(&cholesky.inverse_diagonal_from(size / 3), inverse.diag().slice(s![size / 3..]));
        }
    }

    #[test]
    fn refuses_what_is_not_positive_definite() {
        for entry in [2.0, f64::NAN, f64::INFINITY] {
            let mut matrix = Array2::eye(40);
            matrix[(3, 35)] = entry;
            assert!(Cholesky::new(matrix).is_none(), "{entry}");
        }
    }
}
