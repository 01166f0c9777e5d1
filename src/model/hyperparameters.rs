//! The hyperparameters of a Gaussian process, as one list of unbounded numbers, and their prior.

use ndarray::{Array2, aview1};
use serde::{Deserialize, Serialize};

/// What an entry of the list means. Three of them are for the option that they hold.
#[derive(Clone, Copy, Debug)]
pub enum Hyperparameter {
    /// logit r_i.
    Relevance(usize),
    /// m_i.
    Asymmetry(usize),
    /// What the option adds to the logarithm of the noise variance when on, and takes from it when off.
    NoiseEffect(usize),
    /// ln a.
    Amplitude,
    /// The logarithm of the noise variance.
    Noise,
}

impl Hyperparameter {
    /// All of them for `width` options, in the order of the list.
    pub fn all(width: usize) -> impl Iterator<Item = Hyperparameter> {
        let of_options = [Self::Relevance, Self::Asymmetry, Self::NoiseEffect];
        of_options.into_iter().flat_map(move |of| (0..width).map(of)).chain([Self::Amplitude, Self::Noise])
    }

    pub fn index(self, width: usize) -> usize {
        match self {
            Self::Relevance(option) => option,
            Self::Asymmetry(option) => width + option,
            Self::NoiseEffect(option) => 2 * width + option,
            Self::Amplitude => 3 * width,
            Self::Noise => 3 * width + 1,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hyperparameters(pub Vec<f64>);

impl Hyperparameters {
    /// The number of options.
    pub fn width(&self) -> usize {
        self.0.len() / 3
    }

    pub fn get(&self, which: Hyperparameter) -> f64 {
        self.0[which.index(self.width())]
    }

    /// r_i.
    pub fn relevance(&self, option: usize) -> f64 {
        1.0 / (1.0 + (-self.get(Hyperparameter::Relevance(option))).exp())
    }

    /// a.
    pub fn amplitude(&self) -> f64 {
        self.get(Hyperparameter::Amplitude).exp()
    }

    /// For each configuration, given as a row of ±1.
    pub fn noise_variances(&self, signs: &Array2<f64>) -> Vec<f64> {
        let effects = &self.0[Hyperparameter::NoiseEffect(0).index(self.width())..][..self.width()];
        let noise = self.get(Hyperparameter::Noise);
        signs.dot(&aview1(effects)).iter().map(|effect| (noise + effect).exp()).collect()
    }
}

/// The normal prior on one hyperparameter.
#[derive(Clone, Copy)]
pub struct Prior {
    pub mean: f64,
    pub sd: f64,
}

/// Most options matter little, and a few a lot. A lower mean learns sparse costs sooner, and dense ones later.
pub const SPARSE_RELEVANCE: Prior = Prior { mean: -4.5, sd: 3.0 };
/// Slower to write an option off, which finds small effects at the price of more measurements.
pub const DENSE_RELEVANCE: Prior = Prior { mean: -3.5, sd: 2.0 };
/// Wide enough to reach conjunctions on either side.
const ASYMMETRY: Prior = Prior { mean: 0.0, sd: 1.5 };
/// Narrow, so that an effect on the value is not taken for one on the noise.
const NOISE_EFFECT: Prior = Prior { mean: 0.0, sd: 0.5 };
/// Above the variance of the values, since small relevances scale it down.
const AMPLITUDE: Prior = Prior { mean: 1.0, sd: 2.0 };
/// Wide enough for both exact sizes and noisy times.
const NOISE: Prior = Prior { mean: -5.0, sd: 3.0 };
/// Beyond this many options each is expected to matter less, so that together they do not matter more.
const FEW_OPTIONS: f64 = 16.0;

/// The prior on each hyperparameter, in the order of the list.
pub fn priors(width: usize, relevance: Prior) -> Vec<Prior> {
    let dilution = (width as f64 / FEW_OPTIONS).max(1.0);
    let prior = |which| match which {
        Hyperparameter::Relevance(_) => Prior { mean: relevance.mean - dilution.ln(), ..relevance },
        Hyperparameter::Asymmetry(_) => ASYMMETRY,
        Hyperparameter::NoiseEffect(_) => Prior { sd: NOISE_EFFECT.sd / dilution.sqrt(), ..NOISE_EFFECT },
        Hyperparameter::Amplitude => AMPLITUDE,
        Hyperparameter::Noise => NOISE,
    };
    Hyperparameter::all(width).map(prior).collect()
}
