//! How tokens are counted and timed, against servers that stream in unusual ways.
