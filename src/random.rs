//! Seeded random streams. Each purpose has its own, so that no use can shift or reveal another.

use rand::SeedableRng;

pub type Random = rand_chacha::ChaCha8Rng;

/// Stream number `index` for one purpose.
pub fn stream(seed: u64, purpose: &str, index: usize) -> Random {
    let mut random = Random::from_seed(blake3::derive_key(purpose, &seed.to_le_bytes()));
    random.set_stream(index as u64);
    random
}
