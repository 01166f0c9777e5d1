//! How δ is shared among the steps of the proof.

/// The part of δ that pays for the share of failing configurations, and again for sampling the gap.
/// More would tighten those two steps, and take more draws in the main one.
const SIDE_STEP_SHARE: f64 = 0.01;
/// The number of values of θ that are tried. More come nearer to the best, but each takes a share of δ.
pub const THETAS: i32 = 48;

/// The δ of step 1.
pub fn delta_of_failures(delta: f64) -> f64 {
    delta * SIDE_STEP_SHARE
}

/// The δ of step 2.
pub fn delta_of_stakes(delta: f64) -> f64 {
    delta * (1.0 - 2.0 * SIDE_STEP_SHARE)
}

/// The δ for sampling the gap after this many batches. Over all counts, and over every θ that a rerun with another γ
/// might pick, these sum to that step's share.
pub fn delta_of_look(delta: f64, batches: usize) -> f64 {
    delta * SIDE_STEP_SHARE / f64::from(THETAS) / ((batches + 1) * (batches + 2)) as f64
}
