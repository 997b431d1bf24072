//! `gpusweep run`: a sweep on one machine, with processes for pods and a folder for the API server.

mod devices;
pub mod folder;
mod interrupts;
mod progress;
mod resume;
mod run;
mod spec_check;
mod workers;

pub use devices::Devices;
pub use folder::FolderError;
pub use interrupts::Interrupts;
pub use run::run;
pub use spec_check::check;
