//! Finds the answer in a reply, and compares it with the right one. Pure.

use std::sync::LazyLock;

use regex::Regex;

use crate::api::spec::Matching;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

static REASONING_END: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)</(?:think|thinking|reasoning)>|\[/think\]|assistantfinal|final<\|message\|>")
});
static REASONING_START: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)<(?:think|thinking|reasoning)>|\[think\]"));
/// What a final answer follows. GSM8K's `####` is told from a Markdown heading by what comes next.
static MARKER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?<hashes>####)|\\boxed\{|\banswer[*_ ]*(?:is\b[*_ ]*:?|:)"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?<minus>[-−]\\?[$€£]?)?(?<digits>(?:[0-9]{1,3}(?:,[0-9]{3})+\b|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+)(?:/(?<under>[0-9]+))?",
    )
});
static LEADING_LETTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?i:[\s*_(\[$]|\\text\w*\{|option\b|choice\b)*(?:(?<a>[A-Za-z])[*_]*[ \t]*(?:[.):\]},\r\n]|$)|(?<b>[B-HJ-Z])\s|(?<c>A) (?:is|because|-))",
    )
});
static CAPITAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u:\b)(?<letter>[A-Z])(?-u:\b)(?<word>[ '][a-z])?"));

/// For a server that leaves the reasoning in the reply's text. Its template may have opened the tag.
pub fn without_reasoning(reply: &str) -> &str {
    let after = REASONING_END.find_iter(reply).last().map_or(reply, |end| &reply[end.end()..]);
    REASONING_START.find(after).map_or(after, |start| &after[..start.start()]).trim()
}

/// `reply` has no reasoning. For `choice`, `answer` is a letter.
pub fn is_right(matching: Matching, reply: &str, answer: &str, choices: &[String]) -> bool {
    match matching {
        Matching::Number => {
            number(reply).zip(number(answer)).is_some_and(|(a, b)| (a - b).abs() < 1e-6)
        }
        Matching::Exact => normalized(reply) == normalized(answer),
        Matching::Contains => contains(&normalized(reply), &normalized(answer)),
        Matching::Choice => letter(reply, choices).is_some_and(|own| answer.starts_with(own)),
    }
}

/// The text after each marker, from the last.
fn after_markers(text: &str) -> impl Iterator<Item = &str> {
    let each = MARKER.captures_iter(text).filter_map(|found| {
        let rest = text[found.get_match().end()..].trim_start_matches([' ', '\t', '\r', '\n', '*']);
        let starts_number = |line: &str| !line.contains(char::is_alphabetic);
        let is_heading = found.name("hashes").is_some()
            && rest.lines().next().is_some_and(|line| line.contains(' ') && !starts_number(line));
        (!is_heading).then_some(rest)
    });
    Vec::from_iter(each).into_iter().rev()
}

/// The number that follows the last marker, or else the last number.
pub fn number(text: &str) -> Option<f64> {
    let text = text.replace("{,}", ",").replace(",\\!", ",");
    let marked = after_markers(&text).find_map(|rest| {
        let sentence = rest.lines().next()?.split(". ").next()?;
        numbers(sentence.rsplit('=').next()?).next()
    });
    marked.or_else(|| numbers(&text).last())
}

fn numbers(text: &str) -> impl Iterator<Item = f64> {
    NUMBER.captures_iter(text).filter_map(|found| {
        // In `5-3` or `COVID-19` the hyphen is no sign.
        let follows_word = text[..found.get_match().start()].ends_with(char::is_alphanumeric);
        let sign = if found.name("minus").is_some() && !follows_word { -1.0 } else { 1.0 };
        let under = found.name("under").map_or(Ok(1.0), |under| under.as_str().parse::<f64>());
        Some(sign * found["digits"].replace(',', "").parse::<f64>().ok()? / under.ok()?)
    })
}

/// In lower case, with single spaces, and without the quotes, emphasis and full stop around it.
pub fn normalized(text: &str) -> String {
    let spaced = Vec::from_iter(text.split_whitespace()).join(" ").to_lowercase();
    let is_wrapping = |c: char| " \"'“”‘’`*_".contains(c);
    let bare = spaced.trim_start_matches(is_wrapping);
    match bare.trim_end_matches(|c: char| is_wrapping(c) || ".!。".contains(c)) {
        "" => spaced.clone(),
        bare => bare.into(),
    }
}

/// As whole words, so that `4` is not found in `42`, nor `no` in `know`.
fn contains(reply: &str, answer: &str) -> bool {
    // Chinese and Japanese, whose letters take three bytes, have no spaces between words.
    let in_word = |c: char| c.is_alphanumeric() && c.len_utf8() < 3;
    let joins = |before: &str, after: &str| before.ends_with(in_word) && after.starts_with(in_word);
    reply
        .match_indices(answer)
        .any(|(at, _)| !joins(&reply[..at], answer) && !joins(answer, &reply[at + answer.len()..]))
}

pub fn letter_of(index: usize) -> Option<char> {
    ('A'..='Z').nth(index)
}

/// The letter after the last marker, or at the start, or the only one that the reply names.
fn letter(reply: &str, choices: &[String]) -> Option<char> {
    let last = letter_of(choices.len().checked_sub(1).unwrap_or(9))?;
    let leading = |text: &str| {
        let found = LEADING_LETTER.captures(text)?;
        let letter = ["a", "b", "c"].into_iter().find_map(|name| found.name(name))?;
        letter.as_str().to_ascii_uppercase().chars().next().filter(|letter| *letter <= last)
    };
    let by_text = |text: &str| {
        let line = normalized(text.lines().next()?);
        letter_of(choices.iter().position(|choice| normalized(choice) == line)?)
    };
    let only = || {
        let mut named = CAPITAL.captures_iter(reply).filter_map(|found| {
            let letter = found["letter"].chars().next().filter(|letter| *letter <= last)?;
            // `A` and `I` are also words.
            (found.name("word").is_none() || !"AI".contains(letter)).then_some(letter)
        });
        named.next().filter(|first| named.all(|other| other == *first))
    };
    let mut places = after_markers(reply).chain([reply]);
    places.find_map(|text| leading(text).or_else(|| by_text(text))).or_else(only)
}
