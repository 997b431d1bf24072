//! Whether a model fits a layout, by arithmetic on its files. Pure.
//!
//! `plan --check` shows these checks, and a tuned sweep leaves out the candidates that fail them.

mod certain;
mod heads;
mod memory;
mod model_size;
mod outcome;
mod weights;

pub use certain::{largest_gpu, settings_read, why_it_cannot_run};
pub use heads::heads;
pub use memory::{AvailableMemory, GpuMemory, GpusByVariant};
pub use model_size::Model;
pub use outcome::{CheckResult, Outcome};
pub use weights::Weights;
