//! Checks that a downloaded MP4 is whole, without keeping it. Pure.

/// Walks the top-level boxes: each starts with its size and its type.
#[derive(Default)]
pub struct Clip {
    header: Vec<u8>,
    /// Bytes left of the current box.
    remaining: u64,
    /// The current box runs to the end of the file.
    open_ended: bool,
    has_index: bool,
    has_media: bool,
    broken: bool,
    pub bytes: u64,
}

impl Clip {
    pub fn feed(&mut self, mut bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        while let [first, rest @ ..] = bytes
            && !self.broken
            && !self.open_ended
        {
            if self.remaining > 0 {
                let skipped = self.remaining.min(bytes.len() as u64);
                self.remaining -= skipped;
                bytes = &bytes[skipped as usize..];
            } else {
                self.header.push(*first);
                bytes = rest;
                self.take_header();
            }
        }
    }

    fn take_header(&mut self) {
        let Some((short, rest)) = self.header.split_first_chunk::<4>() else { return };
        let Some((kind, long)) = rest.split_first_chunk::<4>() else { return };
        let size = match (u32::from_be_bytes(*short), long.first_chunk::<8>()) {
            (1, None) => return,
            (1, Some(long)) => u64::from_be_bytes(*long),
            (short, _) => short.into(),
        };
        self.open_ended = size == 0;
        self.broken = !kind.iter().all(|byte| byte.is_ascii_graphic() || *byte == b' ')
            || (size != 0 && size < self.header.len() as u64);
        self.remaining = size.saturating_sub(self.header.len() as u64);
        self.has_index |= kind == b"moov";
        self.has_media |= kind == b"mdat" && (self.remaining > 0 || self.open_ended);
        self.header.clear();
    }

    pub fn defect(&self) -> Option<&'static str> {
        match self {
            Self { bytes: 0, .. } => Some("is empty"),
            Self { broken: true, .. } => Some("is not an MP4"),
            _ if self.remaining > 0 || !self.header.is_empty() => Some("is cut off, or not an MP4"),
            _ => (!self.has_index || !self.has_media).then_some("has no frames or no index"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WHOLE: &[u8] = b"\0\0\0\x0cftypisom\0\0\0\x01mdat\0\0\0\0\0\0\0\x13abc\0\0\0\x0amoovxy";

    fn defect(bytes: &[u8], piece: usize) -> Option<&'static str> {
        let mut clip = Clip::default();
        bytes.chunks(piece).for_each(|piece| clip.feed(piece));
        clip.defect()
    }

    #[test]
    fn a_whole_clip_passes_in_any_pieces() {
        (1..=WHOLE.len()).for_each(|piece| assert_eq!(defect(WHOLE, piece), None));
    }

    #[test]
    fn every_cut_is_noticed() {
        (0..WHOLE.len()).for_each(|cut| assert!(defect(&WHOLE[..cut], 7).is_some(), "{cut}"));
    }

    #[test]
    fn an_error_page_is_not_a_clip() {
        assert!(defect(br#"{"error": "not found"}"#, 5).is_some());
    }
}
