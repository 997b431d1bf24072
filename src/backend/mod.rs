//! Where trials run. A back end only launches, observes and removes workers, and stores trials.

pub mod bench;
pub mod cluster;
pub mod local;
