//! The learner and what is read from its models. Nothing here touches a file or a process.

mod acquisition;
mod blend;
mod cholesky;
mod component;
mod design;
pub mod effects;
mod evidence;
mod hamiltonian;
mod hyperparameters;
mod kernel;
mod known;
mod learner;
mod mixture;
mod optimiser;
mod posterior;
mod products;
mod scale;
pub mod spectrum;
pub mod steps;
#[cfg(test)]
mod testing;
mod vector;
pub mod walsh;

pub use blend::Blend;
pub use known::known_or;
pub use learner::{Effort, Learner};
pub use mixture::Model;
