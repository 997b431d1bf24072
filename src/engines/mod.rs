//! What gpusweep knows of each inference engine. Pure.
//!
//! Each engine has one file, with its `Descriptor`. Code outside this module reads descriptors, and
//! never asks which engine it has. To add an engine, add its variant to `api::spec::Engine`, write
//! its file, and list it in `table`.

mod caches;
mod custom;
mod descriptor;
pub mod diagnosis;
mod flags;
mod llama_cpp;
mod preset;
mod routers;
mod sglang;
mod sglang_diffusion;
mod simulated;
mod syntax;
mod table;
mod trtllm;
mod tuning;
mod vllm;

pub use caches::Cache;
pub use descriptor::{Descriptor, Metrics};
pub use flags::{EffectiveSettings, FlagRoles, KeyValue};
pub use preset::{HttpPorts, Preset, PresetInput};
pub use routers::{RouterInput, RouterPreset, RouterWorker};
pub use syntax::Syntax;
pub use table::{ALL, of_any, stands_for_a_flag, started_by};
pub use tuning::{TunedFlag, TuningTemplate};
