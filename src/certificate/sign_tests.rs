//! The gate's tests. `docs/gate.md` has their proofs.

/// Whether a sequence shows that its trials succeed more than half of the time.
///
/// If they do not, this is ever true with probability at most `alpha`, however long the sequence is continued, and
/// whatever the distribution of the noise behind the trials.
pub fn shows_majority(trials: impl IntoIterator<Item = bool>, alpha: f64) -> bool {
    // The large stake settles clear cases in 6 trials; the small one survives noise.
    const STAKES: [f64; 2] = [0.9, 0.4];
    let mut capitals = [1.0 / STAKES.len() as f64; STAKES.len()];
    trials.into_iter().any(|success| {
        capitals
            .iter_mut()
            .zip(STAKES)
            .for_each(|(capital, stake)| *capital *= if success { 1.0 + stake } else { 1.0 - stake });
        capitals.iter().sum::<f64>() >= 1.0 / alpha
    })
}

/// The clean uniform draws that show, at confidence 1 − δ, that less than `share` of configurations regressed,
/// where a regressed one is taken for clean with probability at most `alpha`.
pub fn clean_draws_needed(share: f64, delta: f64, alpha: f64) -> usize {
    let draws = delta.ln() / (-share * (1.0 - alpha)).ln_1p();
    // A cast would turn NaN into no draws at all.
    if draws.is_nan() { usize::MAX } else { draws.ceil() as usize }
}

/// The error probability that is left for a value whose error all draws may share, so that more draws do not thin it out.
/// The draws miss every regressed configuration with probability at most δ^(1 / (1 − δ)).
pub fn alpha_for_shared_errors(delta: f64) -> f64 {
    -delta * (delta * delta.ln() / (1.0 - delta)).exp_m1()
}
