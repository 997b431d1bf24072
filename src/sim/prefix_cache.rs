//! A prefix cache that, like vLLM's, holds whole blocks of tokens and drops the least recently used.

use hashlink::LruCache;

pub const BLOCK_TOKENS: u32 = 16;

/// A run of tokens, each as a hash of itself and of everything before it.
#[derive(Default)]
pub struct Tokens(Vec<u64>);

impl Tokens {
    /// Adds a word that is `tokens` long.
    pub fn push(&mut self, word: &str, tokens: u32) {
        // FNV-1a, since the standard hasher is too slow for long prompts in an unoptimized build.
        let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        let mut hash = word.bytes().fold(self.0.last().copied().unwrap_or(0), mix);
        for _ in 0..tokens {
            hash = mix(hash, b' ');
            self.0.push(hash);
        }
    }

    pub fn count(&self) -> u32 {
        self.0.len() as u32
    }

    /// Texts that begin alike have the same first ids.
    pub fn ids(&self) -> Vec<u16> {
        self.0.iter().map(|hash| (hash >> 32) as u16).collect()
    }

    fn blocks(&self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator {
        self.0.chunks_exact(BLOCK_TOKENS as usize).map(|block| block[block.len() - 1])
    }
}

pub struct PrefixCache(LruCache<u64, ()>);

impl PrefixCache {
    pub fn new(tokens: usize) -> Self {
        Self(LruCache::new(tokens / BLOCK_TOKENS as usize))
    }

    pub fn capacity_in_tokens(&self) -> usize {
        self.0.capacity() * BLOCK_TOKENS as usize
    }

    /// How many of a prompt's first tokens it holds. The last token is always computed.
    pub fn hits(&self, prompt: &Tokens) -> u32 {
        let held = prompt.blocks().take_while(|block| self.0.contains_key(block)).count();
        (held as u32).min(prompt.count().saturating_sub(1) / BLOCK_TOKENS) * BLOCK_TOKENS
    }

    pub fn insert(&mut self, tokens: &Tokens) {
        // A block is of no use without those before it, so the last must be the first to go.
        for block in tokens.blocks().take(self.0.capacity()).rev() {
            self.0.insert(block, ());
        }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Each word, as many times as its number says.
    pub fn tokens(runs: &[(&str, u32)]) -> Tokens {
        let mut tokens = Tokens::default();
        for (word, times) in runs {
            (0..*times).for_each(|_| tokens.push(word, 1));
        }
        tokens
    }

    #[test]
    fn only_whole_blocks_from_the_start_are_hits() {
        let mut cache = PrefixCache::new(1000);
        cache.insert(&tokens(&[("a", 40), ("b", 24)]));
        for (prompt, hits) in [
            (&[("a", 40), ("c", 24)][..], 32),
            (&[("a", 40), ("b", 25)], 64),
            (&[("a", 40), ("b", 24)], 48),
            (&[("c", 1), ("a", 39), ("b", 24)], 0),
            (&[("a", 15), ("c", 20)], 0),
            (&[], 0),
        ] {
            assert_eq!(cache.hits(&tokens(prompt)), hits, "{prompt:?}");
        }
    }

    #[test]
    fn a_full_cache_drops_the_end_of_its_least_recent_prompt() {
        let [a, b, c] = ["a", "b", "c"].map(|word| tokens(&[(word, 33)]));
        let mut cache = PrefixCache::new(80);
        [&a, &b, &a, &c].into_iter().for_each(|prompt| cache.insert(prompt));
        assert_eq!([&a, &b, &c].map(|prompt| cache.hits(prompt)), [32, 16, 32]);

        let mut off = PrefixCache::new(0);
        off.insert(&a);
        assert_eq!(off.hits(&a), 0);
    }
}
