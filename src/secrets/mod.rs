//! Recognises secrets: in a spec, in an environment and in text. Pure.
//!
//! Workers blank them out of every line and error as they read it, so nothing after that point has
//! a secret to store or show.

mod environment;
mod patterns;
mod spec;

pub use environment::{
    COPY_PREFIX, KEY_COPY_PREFIX, WRITTEN_VARIABLE, in_variable, is_for_blanking,
};
pub use patterns::{CONCEALED, MIN_LENGTH, by_form};
pub use spec::{SpecSecrets, search};
