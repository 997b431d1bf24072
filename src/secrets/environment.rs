//! Which of a worker's variables hold secrets.

use super::patterns::{MIN_DISTINCTIVE_LENGTH, by_form, is_switch};
use crate::api::spec::names_a_secret;

/// Holds a sweep's [`SpecSecrets`](super::SpecSecrets) secrets, as JSON.
pub const WRITTEN_VARIABLE: &str = "GPUSWEEP_WRITTEN_SECRETS";
/// Starts the name of each variable that a worker is given only so that it can blank the value.
pub const COPY_PREFIX: &str = "GPUSWEEP_SECRET_";
/// Of those, the ones that may hold `workload.apiKey`.
pub const KEY_COPY_PREFIX: &str = "GPUSWEEP_SECRET_KEY_";

/// Whether a variable is for the worker alone, and so kept from the programs that it starts.
pub fn is_for_blanking(name: &str) -> bool {
    name == WRITTEN_VARIABLE || name.starts_with(COPY_PREFIX)
}

/// The secrets in a variable that nobody has declared to be one.
pub fn in_variable<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let is_secret = name.starts_with(COPY_PREFIX)
        || names_a_secret(name)
        || (hints_at_a_secret(name)
            && value.len() >= MIN_DISTINCTIVE_LENGTH
            && !value.starts_with('/'));
    let whole = Some(value).filter(|value| is_secret && !is_switch(value));
    whole.into_iter().chain(by_form(value).map(|found| found.as_str())).collect()
}

/// Wider than the rule for a spec: a wrong guess here only blanks a word in a log.
fn hints_at_a_secret(name: &str) -> bool {
    const WORDS: [&str; 6] = ["KEY", "KEYS", "AUTH", "PASS", "PAT", "DSN"];
    const ENDINGS: [&str; 8] =
        ["TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "APIKEY", "CREDENTIAL", "CREDENTIALS"];
    let is_hint =
        |word: &str| WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending));
    name.to_uppercase().split(|c: char| !c.is_ascii_alphabetic()).any(is_hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inherited_secret_is_known_by_its_name_or_its_form() {
        for (name, value, secrets) in [
            ("HF_TOKEN", "abcd", &["abcd"][..]),
            ("HF_TOKEN_2", "made-up-1", &["made-up-1"]),
            ("OPENAI_KEY", "made-up-2", &["made-up-2"]),
            ("PGPASSWORD", "made-up-3", &["made-up-3"]),
            ("GPUSWEEP_SECRET_0_REGION", "west", &["west"]),
            ("https_proxy", "http://me:made-up-4@proxy:3128", &["made-up-4"]),
            ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "True", &[]),
            ("HF_TOKEN_PATH", "/run/secrets/token", &[]),
            ("TOKENIZERS_PARALLELISM", "disabled", &[]),
            ("VLLM_MAX_TOKENS_PER_EXPERT", "16777216", &[]),
        ] {
            assert_eq!(in_variable(name, value), secrets, "{name}");
        }
    }
}
