//! The target that is built for each configuration, and what its size is the size of.

use cargo_metadata::CrateType;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TargetKind {
    Bench,
    Bin,
    Example,
    Lib,
}

impl TargetKind {
    pub fn word(self) -> &'static str {
        ["bench", "bin", "example", "lib"][self as usize]
    }

    /// The name of the default output folder for a target of this kind.
    pub fn folder(self, target: &str) -> String {
        format!("{}-{}", self.word(), target.replace(' ', "-"))
    }

    pub fn matches(self, target: &cargo_metadata::Target) -> bool {
        match self {
            TargetKind::Bench => target.is_bench(),
            TargetKind::Bin => target.is_bin(),
            TargetKind::Example => target.is_example(),
            TargetKind::Lib => {
                use cargo_metadata::TargetKind::{CDyLib, DyLib, Lib, ProcMacro, RLib, StaticLib};
                target.kind.iter().any(|kind| matches!(kind, Lib | RLib | DyLib | CDyLib | StaticLib | ProcMacro))
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Target {
    pub kind: TargetKind,
    pub name: String,
    pub required_features: Vec<String>,
    pub product: Product,
    pub source: std::path::PathBuf,
}

/// What a target's users get.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Product {
    Executable,
    SharedLibrary,
    /// A Rust library or a static one, of which a program keeps only a part.
    LinkedCode,
    ProcMacro,
}

impl Product {
    /// What ships, among a target's crate types.
    pub fn of(types: &[CrateType]) -> Product {
        let products = [
            (CrateType::Bin, Product::Executable),
            (CrateType::CDyLib, Product::SharedLibrary),
            (CrateType::DyLib, Product::SharedLibrary),
            (CrateType::ProcMacro, Product::ProcMacro),
        ];
        products.into_iter().find(|(kind, _)| types.contains(kind)).map_or(Product::LinkedCode, |(_, product)| product)
    }

    /// What its size is the size of.
    pub fn words(self) -> &'static str {
        match self {
            Product::Executable => "the executable",
            Product::SharedLibrary | Product::ProcMacro => "the shared library",
            Product::LinkedCode => {
                "the code that a program keeps when it links all that the library exports. Generic and `#[inline]` \
                 functions and constants count only where the library uses them itself; an --example shows the rest"
            }
        }
    }
}
