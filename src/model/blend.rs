//! The model that a study saves.

use super::mixture::Model;
use crate::space::Config;
use itertools::izip;
use serde::{Deserialize, Serialize};

/// The last model of a study, with parts of earlier ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blend {
    pub last: Model,
    /// Each with its share. The last model has the rest.
    pub earlier: Vec<(f64, Model)>,
}

impl From<Model> for Blend {
    fn from(last: Model) -> Blend {
        Blend { last, earlier: vec![] }
    }
}

impl Blend {
    pub fn predict(&self, configs: &[Config]) -> Vec<f64> {
        let last = self.last.predict(configs);
        let mut blended = last.clone();
        for (share, model) in &self.earlier {
            for (blended, earlier, last) in izip!(&mut blended, model.predict(configs), &last) {
                *blended += share * (earlier - last);
            }
        }
        blended
    }
}
