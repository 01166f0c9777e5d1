//! Confidence limits that hold at all times at once, each from a non-negative martingale and Ville's inequality.

/// How much of its capital the test of a mean risks on each sample. Nearer to 1 is quicker when values are small,
/// but one large value then costs nearly everything.
pub const MEAN_STAKE: f64 = 0.95;
/// Halvings in the search for a limit. Stopping early only leaves it a little higher.
const BISECTIONS: usize = 30;

/// What `values`, each of which had to lie in [0, 1), allow their conditional means to add up to, as −Σ ln(1 − mean).
pub fn log_loss_limit(values: impl Iterator<Item = f64>, delta: f64) -> f64 {
    -delta.ln() - values.map(|value| (-value).ln_1p()).sum::<f64>()
}

/// An upper limit on the sum of `count` conditional means with this [`log_loss_limit`].
pub fn sum_limit(count: usize, limit: f64) -> f64 {
    -(count as f64) * (-limit / count as f64).exp_m1()
}

/// An upper limit, never under 0, on the mean of independent `values` that cannot exceed `max`.
pub fn mean_limit(values: &[f64], max: f64, delta: f64) -> f64 {
    let stake = MEAN_STAKE / max;
    first_refuted(max, |mean| values.iter().map(|value| (stake * (mean - value)).ln_1p()).sum::<f64>() >= -delta.ln())
}

/// An upper limit on a share p, where each draw was a hit with probability at least its factor times p.
pub fn share_limit(draws: &[(f64, bool)], delta: f64) -> f64 {
    // A small stake survives many hits; a large one is quick where there are none.
    const STAKES: [f64; 3] = [0.3, 0.7, 0.95];
    first_refuted(1.0, |share| {
        let capital = |stake: f64| {
            let growth = draws
                .iter()
                .map(|&(factor, hit)| (1.0 - stake * f64::from(hit)).ln() - (-stake * factor * share).ln_1p());
            growth.sum::<f64>().exp()
        };
        STAKES.into_iter().map(capital).sum::<f64>() / STAKES.len() as f64 >= 1.0 / delta
    })
}

/// A value that is refuted or is `max`, just above the least such. Refutation must be monotone.
fn first_refuted(max: f64, refuted: impl Fn(f64) -> bool) -> f64 {
    let (mut low, mut high) = (0.0, max);
    for _ in 0..BISECTIONS {
        let middle = (low + high) / 2.0;
        if refuted(middle) { high = middle } else { low = middle }
    }
    high
}
