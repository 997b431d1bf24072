//! A trace's `hash_ids`: each names one block of a prompt, so equal leading ids are a shared prefix.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use rand_pcg::Pcg64Mcg;
use serde_json::Value;

use super::row::Cell;
use crate::worker::client::prompts::synthetic::Vocabulary;

/// Mooncake's, which is taken wherever it fits.
const USUAL_BLOCK_TOKENS: u32 = 512;
const MAX_BLOCK_TOKENS: u32 = 1 << 16;
/// The share of the rows that a block size must fit.
const MIN_FITTING_SHARE: f64 = 0.9;

#[derive(Debug, Default, PartialEq)]
pub struct Blocks {
    pub ids: Box<[u32]>,
    /// The tokens at the prompt's start that an earlier prompt of the file began with too.
    pub repeated_tokens: u32,
}

impl Blocks {
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }
}

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

pub fn read(cell: &Cell) -> Result<Blocks, String> {
    // Two ids that become one matter only after the same prefix, so 32 bits are plenty.
    let of_number = |id: f64, exact: Option<u64>| match exact.map(u32::try_from) {
        Some(Ok(id)) => id,
        Some(Err(_)) => hash(exact) as u32,
        None if id == f64::from(id as u32) => id as u32,
        None => hash(id.to_bits()) as u32,
    };
    let of_text = |id: &str| match id.parse() {
        Ok(number) => of_number(number, id.parse().ok()),
        Err(_) => hash(id) as u32,
    };
    let of_item = |id: &Value| {
        id.as_f64()
            .map(|number| of_number(number, id.as_u64()))
            .or_else(|| id.as_str().map(of_text))
    };
    let ids = match &cell.value {
        Value::Array(ids) => {
            let mut read = Vec::with_capacity(ids.len());
            read.extend(ids.iter().map_while(of_item));
            (read.len() == ids.len()).then(|| read.into())
        }
        // A list in a cell of CSV, as JSON, Python or NumPy writes it.
        Value::String(list) => {
            let ids = list.split(|c: char| c.is_whitespace() || "[](){},;|'\"".contains(c));
            Some(ids.filter(|id| !id.is_empty()).map(of_text).collect())
        }
        _ => None,
    };
    Ok(Blocks { ids: ids.ok_or_else(|| cell.should_be("a list of ids"))?, repeated_tokens: 0 })
}

/// The block size at which prompts of these lengths have these numbers of ids. The last block may
/// be partial, with an id or without.
pub fn infer_size(prompts: impl Iterator<Item = (u32, usize)> + Clone) -> Option<u32> {
    let count = prompts.clone().count();
    let fits = |size: &u32| {
        let ids_of = |tokens: u32| (tokens / size) as usize..=tokens.div_ceil(*size) as usize;
        let fitting = prompts.clone().filter(|(tokens, ids)| ids_of(*tokens).contains(ids));
        count > 0 && fitting.count() as f64 >= MIN_FITTING_SHARE * count as f64
    };
    let sizes = (0..=MAX_BLOCK_TOKENS.ilog2()).map(|power| 1 << power);
    Some(USUAL_BLOCK_TOKENS).filter(fits).or_else(|| {
        // Several sizes fit only short prompts. Most tools give a partial block an id.
        let exact = |size: &u32| {
            prompts.clone().filter(|(tokens, ids)| tokens.div_ceil(*size) as usize == *ids).count()
        };
        sizes.filter(fits).rev().max_by_key(exact)
    })
}

/// A prompt whose blocks have the words that `of_block` gives for their ids. What the ids do not
/// cover comes from `own`.
pub fn text_of_blocks(
    vocabulary: &Vocabulary,
    tokens: u32,
    (blocks, block_tokens): (&Blocks, u32),
    of_block: impl Fn(u32) -> Pcg64Mcg,
    own: Pcg64Mcg,
) -> String {
    let (mut text, mut left) = (String::with_capacity(tokens as usize * 7), tokens);
    let named = blocks.ids.iter().map(|id| (block_tokens, of_block(*id)));
    for (size, mut random) in named.chain([(u32::MAX, own)]) {
        let size = size.min(left);
        if size == 0 {
            break;
        }
        text += &vocabulary.text(size, 0.0, &mut random.clone(), &mut random);
        text.push(' ');
        left -= size;
    }
    text.pop();
    text
}

/// The prefixes that prompts have begun with, as a Bloom filter: a set of them would be several
/// times the size of the trace. It takes about one new block in 200 for one that it has seen.
pub struct SeenPrefixes(Vec<u64>);

impl SeenPrefixes {
    pub fn for_blocks(count: usize) -> Self {
        Self(vec![0; (count / 4).max(1 << 12)])
    }

    /// Adds a prompt, and returns how many of its leading blocks an earlier one had.
    pub fn add(&mut self, blocks: impl Iterator<Item = u64>) -> usize {
        let (mut prefix, mut repeated) = (0, 0);
        for (index, block) in blocks.enumerate() {
            prefix = hash((prefix, block));
            let bits = (0..4).fold(0, |bits, nth| bits | 1 << (prefix >> (6 * nth) & 63));
            let word = (prefix >> 24) as usize % self.0.len();
            repeated += usize::from(repeated == index && self.0[word] & bits == bits);
            self.0[word] |= bits;
        }
        repeated
    }
}
