//! The kernel's inner loop, in vector code. It only multiplies, so every processor gives the same bits.

use crate::space::Config;

/// Points whose covariances with a configuration are worked out side by side. More would not fit in the registers.
pub const LANES: usize = 16;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Lanes(pub [f64; LANES]);

const ONES: Lanes = Lanes([1.0; LANES]);

impl Lanes {
    #[inline(always)]
    fn times(mut self, other: &Lanes) -> Lanes {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own *= other);
        self
    }
}

/// For each setting of four options, the product of their factors against each point, whose own settings are `bits`.
#[inline(always)]
fn tabulate(table: &mut [Lanes; 16], factors: &[[f64; 3]; 4], bits: [u8; LANES]) {
    table[0] = ONES;
    for (bit, &[off, mixed, on]) in factors.iter().enumerate() {
        let (mut when_off, mut when_on) = (ONES, ONES);
        for (lane, bits) in bits.iter().enumerate() {
            (when_off.0[lane], when_on.0[lane]) = if bits >> bit & 1 == 1 { (mixed, on) } else { (off, mixed) };
        }
        for lower in 0..1 << bit {
            table[lower | 1 << bit] = table[lower].times(&when_on);
            table[lower] = table[lower].times(&when_off);
        }
    }
}

/// For each block of `points` and each of `configs`, calls `visit` with the block's start, the configuration's index,
/// and each point's weight times the product of all options' factors. `factors` must fill whole bytes.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub fn for_each_product<V: FnMut(usize, usize, Lanes)>(
    factors: &[[f64; 3]],
    points: &[Config],
    weights: &[f64],
    configs: &[Config],
    visit: V,
) {
    for_each_product_inlined(factors, points, weights, configs, visit);
}

/// Compiled for the vector instructions of whatever calls it.
#[inline(always)]
fn for_each_product_inlined(
    factors: &[[f64; 3]],
    points: &[Config],
    weights: &[f64],
    configs: &[Config],
    mut visit: impl FnMut(usize, usize, Lanes),
) {
    let mut tables = vec![[ONES; 16]; factors.len() / 4];
    for (block_index, (block, weights)) in points.chunks(LANES).zip(weights.chunks(LANES)).enumerate() {
        for (nibble, (table, factors)) in tables.iter_mut().zip(factors.as_chunks().0).enumerate() {
            let mut bits = [0; LANES];
            bits.iter_mut().zip(block).for_each(|(bits, point)| *bits = point.bytes()[nibble / 2] >> (nibble % 2 * 4));
            tabulate(table, factors, bits);
        }
        let mut padded_weights = Lanes([0.0; LANES]);
        padded_weights.0[..weights.len()].copy_from_slice(weights);
        for (index, config) in configs.iter().enumerate() {
            let mut product = padded_weights;
            for ([low, high], byte) in tables.as_chunks().0.iter().zip(config.bytes()) {
                let of_byte = low[usize::from(byte & 15)].times(&high[usize::from(byte >> 4)]);
                product = product.times(&of_byte);
            }
            visit(block_index * LANES, index, product);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::{assert_close, configs, numbers};

    /// The products by the widest instructions that this processor has, by AVX2 if it has that, and by portable code.
    fn by_each_path(
        factors: &[[f64; 3]],
        points: &[Config],
        weights: &[f64],
        configs: &[Config],
    ) -> [Vec<Vec<f64>>; 3] {
        #[multiversion::multiversion(targets("x86_64+avx2"))]
        fn avx2(
            factors: &[[f64; 3]],
            points: &[Config],
            weights: &[f64],
            configs: &[Config],
            visit: &mut dyn FnMut(usize, usize, Lanes),
        ) {
            for_each_product_inlined(factors, points, weights, configs, visit);
        }
        [0, 1, 2].map(|path| {
            let mut rows = vec![vec![f64::NAN; points.len().next_multiple_of(LANES)]; configs.len()];
            let mut visit =
                |start: usize, index: usize, block: Lanes| rows[index][start..][..LANES].copy_from_slice(&block.0);
            match path {
                0 => for_each_product(factors, points, weights, configs, visit),
                1 => avx2(factors, points, weights, configs, &mut visit),
                _ => for_each_product_inlined(factors, points, weights, configs, visit),
            }
            rows
        })
    }

    #[test]
    fn every_path_matches_a_scalar_product() {
        let factors: Vec<[f64; 3]> =
            numbers(72, 0).chunks(3).map(|three| [0, 1, 2].map(|i| 1.0 + three[i] / 2.0)).collect();
        let (points, weights, others) = (configs(37, 24, 1), numbers(37, 2), configs(9, 24, 3));
        let [widest, avx2, portable] = by_each_path(&factors, &points, &weights, &others);
        assert_eq!(widest, portable);
        assert_eq!(avx2, portable);
        for (row, other) in portable.iter().zip(&others) {
            for (index, point) in points.iter().enumerate() {
                let factor =
                    |option: usize| factors[option][usize::from(point.has(option)) + usize::from(other.has(option))];
                assert_close(row[index], weights[index] * (0..24).map(factor).product::<f64>(), 1e-13);
            }
            assert!(row[points.len()..].iter().all(|&padding| padding == 0.0));
        }
    }
}
