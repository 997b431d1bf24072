//! The two custom resources: what a user writes, what is stored, and the CRDs. Pure.

pub mod resources;
pub mod spec;
pub mod status;
pub mod topology;
