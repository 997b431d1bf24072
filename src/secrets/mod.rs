//! Recognises secrets: in a spec, in an environment and in text. Pure.
//!
//! Workers blank them out of every line and error as they read it, so nothing after that point has
//! a secret to store or show.

mod environment;
mod written;

use std::sync::LazyLock;

pub use environment::{
    COPY_PREFIX, KEY_COPY_PREFIX, WRITTEN_VARIABLE, in_variable, is_for_blanking,
};
use regex::{Captures, Regex};
pub use written::{Written, search};

/// What stands in a secret's place.
pub const CONCEALED: &str = "[secret]";

/// A shorter value would match ordinary text.
pub const MIN_LENGTH: usize = 4;
/// A value this long is unlikely to be a word or a number that is also used for something else.
const MIN_DISTINCTIVE_LENGTH: usize = 8;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// The password of a URL, tokens whose prefix gives them away, and an Authorization header.
static TELLTALE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x-u)
        ://(?u:[^/\s:@])*:(?<a>(?u:[^/\s@])+)@
        | \b(?<b>(?:hf|ghp|gho|ghs)_[A-Za-z0-9]{30,}|(?:sk|nvapi|glpat)-[A-Za-z0-9_-]{20,})
        | (?i:authorization["':=,\x20b]{1,8}(?:bearer|basic)\x20)(?<c>[A-Za-z0-9._~+/=-]+)"#,
    )
});

fn value_of<'t>(found: &Captures<'t>) -> Option<regex::Match<'t>> {
    ["a", "b", "c"].into_iter().find_map(|group| found.name(group))
}

/// The parts of a text that are secrets by their form alone.
pub fn by_form(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    TELLTALE.captures_iter(text).filter_map(|found| value_of(&found))
}

fn is_switch(value: &str) -> bool {
    ["", "0", "1", "true", "false"].iter().any(|switch| value.eq_ignore_ascii_case(switch))
}
