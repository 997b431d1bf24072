//! What a secret looks like, whatever its name.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// What stands in a secret's place.
pub const CONCEALED: &str = "[secret]";

/// A shorter value would match ordinary text.
pub const MIN_LENGTH: usize = 4;
/// A value this long is unlikely to be a word or a number that is also used for something else.
pub const MIN_DISTINCTIVE_LENGTH: usize = 8;

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// The password of a URL, tokens with a well-known prefix, and an Authorization header.
pub static SECRET_FORMS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x-u)
        ://(?u:[^/\s:@])*:(?<a>(?u:[^/\s@])+)@
        | \b(?<b>(?:hf|ghp|gho|ghs)_[A-Za-z0-9]{30,}|(?:sk|nvapi|glpat)-[A-Za-z0-9_-]{20,})
        | (?i:authorization["':=,\x20b]{1,8}(?:bearer|basic)\x20)(?<c>[A-Za-z0-9._~+/=-]+)"#,
    )
});

pub fn value_of<'t>(found: &Captures<'t>) -> Option<regex::Match<'t>> {
    ["a", "b", "c"].into_iter().find_map(|group| found.name(group))
}

/// The parts of a text that are secrets by their form alone.
pub fn by_form(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    SECRET_FORMS.captures_iter(text).filter_map(|found| value_of(&found))
}

pub fn is_switch(value: &str) -> bool {
    ["", "0", "1", "true", "false"].iter().any(|switch| value.eq_ignore_ascii_case(switch))
}
