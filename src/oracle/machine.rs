//! The machine that this runs on.

use itertools::Itertools;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

/// The model of each logical processor.
fn processors() -> Vec<String> {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    system.iter().flat_map(System::cpus).map(|cpu| cpu.brand().to_owned()).collect()
}

/// Tells this machine from others. It holds the host's name, so only its hash is stored.
pub fn identity() -> String {
    serde_json::json!([System::host_name().ok(), System::kernel_long_version().ok(), processors()]).to_string()
}

/// The processors and the system, in words that may be published with a model.
pub fn description() -> String {
    let processors = processors().into_iter().dedup_with_count().map(|(count, model)| format!("{count} × {model}"));
    processors.chain([format!("{} {}", std::env::consts::ARCH, std::env::consts::OS)]).join(", ")
}
