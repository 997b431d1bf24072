//! Secrets stay out of everything that is stored or shown.
