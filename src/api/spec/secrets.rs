//! Which names of variables, headers and flags stand for a secret.

use std::sync::LazyLock;

use regex::Regex;

static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[A-Z]?[a-z0-9]+|[A-Z0-9]+").expect("the pattern is a constant"));

pub fn names_a_secret(name: &str) -> bool {
    const MODEL_TOKENS: &str =
        "eos bos pad unk sep cls mask stop start end special image video audio think per first";
    const KEYS: &str = "api access secret private auth license account subscription";
    let words: Vec<String> = WORD.find_iter(name).map(|w| w.as_str().to_lowercase()).collect();
    let mut words = words.iter().rev().map(String::as_str);
    let (last, before) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let follows = |list: &str| list.split(' ').any(|word| word == before);
    match last {
        "token" => !follows(MODEL_TOKENS),
        "key" => follows(KEYS),
        "apikey" | "secret" | "password" | "passwd" | "passphrase" | "authorization" | "cookie" => {
            true
        }
        _ => false,
    }
}
