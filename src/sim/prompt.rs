//! The tokens of a request's prompt. A word is a token, and so is an ideograph.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::prefix_cache::Tokens;

/// The one word that replies are made of.
pub const REPLY_WORD: &str = "word";
/// A picture has a token for each square of this many pixels a side, as in Qwen2-VL.
const PATCH_SIDE: u16 = 28;
/// For a picture that is not a JPEG in the request itself.
const OTHER_PICTURE_TOKENS: u32 = 256;
/// This much of a JPEG's base64 has its size, unless it has a thumbnail.
const HEADER_CHARACTERS: usize = 2048;

/// A word of more than `longest_word` letters is two tokens.
pub fn read(request: &Value, longest_word: Option<u64>) -> Tokens {
    let messages = request["messages"].as_array().into_iter().flatten();
    let parts = messages.flat_map(|message| {
        let content = &message["content"];
        content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice)
    });
    let mut tokens = Tokens::default();
    for part in parts.chain([&request["prompt"]]) {
        if let Some(text) = part.as_str().or(part["text"].as_str()) {
            push_text(&mut tokens, text, longest_word);
        } else if let Some(url) = part["image_url"]["url"].as_str() {
            tokens.push(url, jpeg_tokens(url).unwrap_or(OTHER_PICTURE_TOKENS));
        }
    }
    tokens
}

fn jpeg_tokens(url: &str) -> Option<u32> {
    let encoded = url.strip_prefix("data:image/jpeg;base64,")?;
    let header =
        BASE64_STANDARD.decode(encoded.get(..HEADER_CHARACTERS).unwrap_or(encoded)).ok()?;
    let mut decoder = jpeg_decoder::Decoder::new(&header[..]);
    decoder.read_info().ok()?;
    let info = decoder.info()?;
    Some(u32::from(info.width.div_ceil(PATCH_SIDE)) * u32::from(info.height.div_ceil(PATCH_SIDE)))
}

pub fn push_text(tokens: &mut Tokens, text: &str, longest_word: Option<u64>) {
    for word in text.split_whitespace() {
        let wide = word.chars().filter(|c| c.len_utf8() > 2).count() as u32;
        let is_split = longest_word.is_some_and(|longest| word.len() as u64 > longest);
        tokens.push(word, wide.max(1) + u32::from(is_split));
    }
}
