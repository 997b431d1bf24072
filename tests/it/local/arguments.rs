//! Server arguments, and what is checked before a model loads.
