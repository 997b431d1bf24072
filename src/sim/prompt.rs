//! The tokens of a request's prompt. A word is a token, and so is an ideograph.

use serde_json::Value;

use super::prefix_cache::Tokens;

/// The one word that replies are made of.
pub const REPLY_WORD: &str = "word";

/// A word of more than `longest_word` letters is two tokens.
pub fn read(request: &Value, longest_word: Option<u64>) -> Tokens {
    let messages = request["messages"].as_array().into_iter().flatten();
    let texts = messages.flat_map(|message| {
        let content = &message["content"];
        let parts = content.as_array().into_iter().flatten().map(|part| &part["text"]);
        parts.chain([content])
    });
    let mut tokens = Tokens::default();
    for text in texts.chain([&request["prompt"]]).filter_map(Value::as_str) {
        push_text(&mut tokens, text, longest_word);
    }
    tokens
}

pub fn push_text(tokens: &mut Tokens, text: &str, longest_word: Option<u64>) {
    for word in text.split_whitespace() {
        let wide = word.chars().filter(|c| c.len_utf8() > 2).count() as u32;
        let is_split = longest_word.is_some_and(|longest| word.len() as u64 > longest);
        tokens.push(word, wide.max(1) + u32::from(is_split));
    }
}
