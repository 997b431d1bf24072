//! The context length in the metadata at the start of a GGUF file.

use std::io::{self, BufReader, Read};

/// The model's shape comes before the tokenizer's long lists.
const MAX_BYTES: u64 = 1 << 20;
const UINT32: u32 = 4;
const STRING: u32 = 8;
const ARRAY: u32 = 9;

pub fn context_length(source: impl Read) -> Option<u64> {
    let mut reader = Reader(BufReader::new(source.take(MAX_BYTES)));
    let (magic, _version, _tensors) = (reader.bytes::<4>()?, reader.u32()?, reader.u64()?);
    if &magic != b"GGUF" {
        return None;
    }
    for _ in 0..reader.u64()? {
        let (key, kind) = (reader.string()?, reader.u32()?);
        match kind {
            UINT32 if key.ends_with(b".context_length") => {
                return reader.u32().filter(|tokens| *tokens > 0).map(u64::from);
            }
            ARRAY => {
                let (kind, count) = (reader.u32()?, reader.u64()?);
                (0..count).try_for_each(|_| reader.skip(kind))?;
            }
            _ => reader.skip(kind)?,
        }
    }
    None
}

struct Reader<R>(R);

impl<R: Read> Reader<R> {
    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes).ok().map(|()| bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.bytes().map(u64::from_le_bytes)
    }

    fn string(&mut self) -> Option<Vec<u8>> {
        let (length, mut bytes) = (self.u64()?, Vec::new());
        let read = io::copy(&mut self.0.by_ref().take(length), &mut bytes).ok()?;
        (read == length).then_some(bytes)
    }

    /// Passes over one value that is not an array.
    fn skip(&mut self, kind: u32) -> Option<()> {
        match kind {
            0 | 1 | 7 => self.bytes::<1>().map(drop),
            2 | 3 => self.bytes::<2>().map(drop),
            4..=6 => self.bytes::<4>().map(drop),
            10..=12 => self.bytes::<8>().map(drop),
            STRING => self.string().map(drop),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_length_is_found_behind_other_keys_and_not_in_a_cut_file() {
        let string = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
        let (short, long) = (|n: u32| n.to_le_bytes().to_vec(), |n: u64| n.to_le_bytes().to_vec());
        let file = [
            vec![b"GGUF".to_vec(), short(3), long(0), long(3)],
            vec![string("general.tags"), short(ARRAY), short(STRING), long(1), string("text")],
            vec![string("llama.rope.scaling.original_context_length"), short(UINT32), short(512)],
            vec![string("llama.context_length"), short(UINT32), short(8192)],
        ];
        let file = file.concat().concat();
        assert_eq!(context_length(&file[..]), Some(8192));
        assert!((0..file.len()).all(|cut| context_length(&file[..cut]).is_none()));
    }
}
