//! The flags that pick a saved model.

use crate::job::{LoadOptions, ModelOf};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct ModelFlags {
    /// A model.json, or its folder [default: the only one under fourier.out]
    #[arg(long, value_name = "PATH")]
    model: Option<PathBuf>,
    /// Only this metric; repeatable
    #[arg(long, value_name = "NAME")]
    metric: Vec<String>,
    /// The model of this bench, among several
    #[arg(long, value_name = "NAME", group = "whose")]
    bench: Option<String>,
    /// The model of this bin
    #[arg(long, value_name = "NAME", group = "whose")]
    bin: Option<String>,
    /// The model of this example
    #[arg(long, value_name = "NAME", group = "whose")]
    example: Option<String>,
    /// The model of the library
    #[arg(long, group = "whose")]
    lib: bool,
    /// The package whose fourier.out holds the model
    #[arg(short, long, value_name = "SPEC")]
    package: Option<String>,
    /// Path to that package's Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
}

impl From<ModelFlags> for LoadOptions {
    fn from(flags: ModelFlags) -> LoadOptions {
        let choices = [
            flags.model.map(ModelOf::Path),
            flags.bench.map(ModelOf::Bench),
            flags.bin.map(ModelOf::Bin),
            flags.example.map(ModelOf::Example),
            flags.lib.then_some(ModelOf::Lib),
        ];
        let model = choices.into_iter().flatten().next().unwrap_or_default();
        LoadOptions { model, metrics: flags.metric, package: flags.package, manifest_path: flags.manifest_path }
    }
}
