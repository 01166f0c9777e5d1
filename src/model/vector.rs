//! The two vector loops that `ndarray` runs only at the width of the oldest processors.
//! Their order of operations is fixed, so every processor gives the same bits.

use multiversion::multiversion;
use ndarray::{ArrayView1, ArrayView2, ArrayViewMut1};

/// Partial sums that are kept side by side: enough to hide the latency of an addition.
const PARTIAL_SUMS: usize = 32;

/// Subtracts each of `rows` times its weight from `target`, and then scales it. Rows must be contiguous.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub fn subtract_rows(target: ArrayViewMut1<f64>, weights: ArrayView1<f64>, rows: ArrayView2<f64>, scale: f64) {
    subtract_rows_inlined(target, weights, rows, scale);
}

#[inline(always)]
fn subtract_rows_inlined(target: ArrayViewMut1<f64>, weights: ArrayView1<f64>, rows: ArrayView2<f64>, scale: f64) {
    let target = target.into_slice().expect("rows are contiguous");
    for (row, weight) in rows.outer_iter().zip(weights) {
        let row = row.to_slice().expect("rows are contiguous");
        target.iter_mut().zip(row).for_each(|(target, entry)| *target -= weight * entry);
    }
    target.iter_mut().for_each(|target| *target *= scale);
}

/// The dot product of contiguous vectors.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub fn dot(a: ArrayView1<f64>, b: ArrayView1<f64>) -> f64 {
    dot_inlined(a, b)
}

#[inline(always)]
fn dot_inlined(a: ArrayView1<f64>, b: ArrayView1<f64>) -> f64 {
    let (a_blocks, a_rest) = a.to_slice().expect("the vector is contiguous").as_chunks::<PARTIAL_SUMS>();
    let (b_blocks, b_rest) = b.to_slice().expect("the vector is contiguous").as_chunks::<PARTIAL_SUMS>();
    let mut sums = [0.0; PARTIAL_SUMS];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum += a * b);
    }
    sums.iter_mut().zip(a_rest.iter().zip(b_rest)).for_each(|(sum, (a, b))| *sum += a * b);
    sums.iter().sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::{assert_close, numbers};
    use ndarray::{Array1, Array2};

    #[multiversion(targets("x86_64+avx2"))]
    fn dot_avx2(a: ArrayView1<f64>, b: ArrayView1<f64>) -> f64 {
        dot_inlined(a, b)
    }

    #[multiversion(targets("x86_64+avx2"))]
    fn subtract_rows_avx2(target: ArrayViewMut1<f64>, weights: ArrayView1<f64>, rows: ArrayView2<f64>, scale: f64) {
        subtract_rows_inlined(target, weights, rows, scale);
    }

    #[test]
    fn every_path_matches_plain_sums() {
        for length in [1, 31, 32, 101] {
            let (a, b) = (Array1::from(numbers(length, 0)), Array1::from(numbers(length, 1)));
            for dot in [dot, dot_avx2, dot_inlined] {
                assert_close(dot(a.view(), b.view()), a.dot(&b), 1e-13);
            }
            let (weights, rows) =
                (Array1::from(numbers(5, 2)), Array2::from_shape_vec((5, length), numbers(5 * length, 3)).unwrap());
            let expected = (&a - weights.dot(&rows)) * 3.0;
            for subtract_rows in [subtract_rows, subtract_rows_avx2, subtract_rows_inlined] {
                let mut found = a.clone();
                subtract_rows(found.view_mut(), weights.view(), rows.view(), 3.0);
                found.iter().zip(&expected).for_each(|(&found, &expected)| assert_close(found, expected, 1e-13));
            }
        }
    }
}
