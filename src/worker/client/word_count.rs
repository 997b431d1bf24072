//! A lower estimate of a text's tokens, for where nothing has counted them. Pure.

/// Ideographs, kana and hangul start here. Their scripts put few spaces between words.
const FIRST_UNSPACED: char = '\u{2e80}';

/// A tokenizer splits at every space, and seldom joins more than two ideographs.
pub fn count_words(text: &str) -> u32 {
    let words = if text.is_ascii() {
        text.split_ascii_whitespace().count()
    } else {
        let unspaced = |word: &str| word.chars().filter(|c| *c >= FIRST_UNSPACED).count();
        text.split_whitespace().map(|word| (unspaced(word) / 2).max(1)).sum()
    };
    u32::try_from(words).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_counted_in_scripts_with_and_without_spaces() {
        for (text, words) in
            [("", 0), (" a  bc\nd", 3), (" привет", 1), ("巴黎", 1), ("巴黎是法国的首都 ok", 5)]
        {
            assert_eq!(count_words(text), words, "{text}");
        }
    }
}
