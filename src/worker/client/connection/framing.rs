//! Where an HTTP/1.1 reply's body lies in the bytes that arrive. Pure, and it copies nothing.

use crate::{api::status::FailureKind, worker::client::outcome::RequestError};

/// The limit on a reply's head, and on a chunk's size line or trailer.
const MAX_HEAD_BYTES: usize = 64 << 10;

#[derive(Debug, PartialEq)]
pub struct Head {
    pub status: u16,
    /// How many bytes it took.
    pub length: usize,
    pub keeps_connection: bool,
    pub is_simulated: bool,
    /// Where a redirect leads.
    pub location: Option<String>,
    pub body: Body,
}

#[derive(Debug, PartialEq)]
pub enum Body {
    /// This many bytes are left.
    Sized(u64),
    UntilClose,
    Chunked(Chunking),
    Ended,
}

#[derive(Debug, Default, PartialEq)]
pub struct Chunking {
    /// Bytes left of the current chunk.
    remaining: u64,
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    in_trailer: bool,
}

fn malformed(what: impl std::fmt::Display) -> RequestError {
    RequestError::new(FailureKind::Malformed, format!("the reply is not HTTP/1.1: {what}"))
}

impl Head {
    /// None until the whole head has arrived.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, RequestError> {
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut reply = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(length) = reply.parse(bytes).map_err(malformed)? else {
            return if bytes.len() > MAX_HEAD_BYTES {
                Err(malformed("its head is over 64 KiB"))
            } else {
                Ok(None)
            };
        };
        let as_written = |name: &str| {
            let found =
                reply.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
            Some(String::from_utf8_lossy(found.value).trim().to_owned())
        };
        let header = |name: &str| as_written(name).map(|value| value.to_ascii_lowercase());
        let status = reply.code.unwrap_or(0);
        let body = match (header("transfer-encoding"), header("content-length")) {
            _ if matches!(status, 100..200 | 204 | 304) => Body::Ended,
            (Some(coding), _) if coding.ends_with("chunked") => Body::Chunked(Chunking::default()),
            (None, Some(length)) => {
                match length.parse().map_err(|_| malformed("bad Content-Length"))? {
                    0 => Body::Ended,
                    length => Body::Sized(length),
                }
            }
            _ => Body::UntilClose,
        };
        let closes = header("connection").is_some_and(|value| value.contains("close"));
        Ok(Some(Self {
            status,
            length,
            keeps_connection: reply.version == Some(1) && !closes && body != Body::UntilClose,
            is_simulated: header(crate::protocol::SIMULATED_HEADER).is_some(),
            location: as_written("location").filter(|_| (300..400).contains(&status)),
            body,
        }))
    }
}

impl Body {
    /// Hands each piece of the body within `bytes` to `sink`.
    pub fn feed(
        &mut self,
        mut bytes: &[u8],
        sink: &mut impl FnMut(&[u8]) -> Result<(), RequestError>,
    ) -> Result<(), RequestError> {
        let mut pass = |bytes: &mut &[u8], remaining: &mut u64| {
            let (piece, rest) = bytes.split_at((*remaining).min(bytes.len() as u64) as usize);
            (*bytes, *remaining) = (rest, *remaining - piece.len() as u64);
            sink(piece)
        };
        while !bytes.is_empty() {
            let ended = match self {
                Self::Ended => return Ok(()),
                Self::UntilClose => pass(&mut bytes, &mut { u64::MAX }).map(|()| false)?,
                Self::Sized(remaining) => pass(&mut bytes, remaining).map(|()| *remaining == 0)?,
                Self::Chunked(Chunking { remaining: remaining @ 1.., .. }) => {
                    pass(&mut bytes, remaining).map(|()| false)?
                }
                Self::Chunked(chunking) => chunking.take_line(&mut bytes)?,
            };
            if ended {
                *self = Self::Ended;
            }
        }
        Ok(())
    }
}

impl Chunking {
    /// Reads what lies between chunks. Returns whether the body has ended.
    fn take_line(&mut self, bytes: &mut &[u8]) -> Result<bool, RequestError> {
        let (part, rest) = bytes.split_at(
            bytes.iter().position(|byte| *byte == b'\n').map_or(bytes.len(), |end| end + 1),
        );
        *bytes = rest;
        self.line.extend_from_slice(part);
        if !part.ends_with(b"\n") {
            return if self.line.len() > MAX_HEAD_BYTES {
                Err(malformed("a chunk's size is over 64 KiB long"))
            } else {
                Ok(false)
            };
        }
        // A blank line ends each chunk, and the trailer.
        let is_blank = self.line == b"\r\n";
        if !is_blank && !self.in_trailer {
            let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&self.line)
            else {
                return Err(malformed("bad chunk size"));
            };
            (self.remaining, self.in_trailer) = (size, size == 0);
        }
        self.line.clear();
        Ok(is_blank && self.in_trailer)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const CHUNKED: &str = "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\nA;x=y\r\n\r\n0\r\n\r\ndef\r\n0\r\nTrailer: 1\r\n\r\n";

    /// The body's bytes, and whether it ended.
    fn read(rest_of_reply: &[u8], piece: usize) -> Result<(Vec<u8>, bool), RequestError> {
        let bytes = [b"HTTP/1.1 200 OK\r\n", rest_of_reply].concat();
        let Some(Head { length, mut body, .. }) = Head::parse(&bytes)? else {
            return Ok((Vec::new(), false));
        };
        let mut whole = Vec::new();
        let mut sink = |part: &[u8]| {
            whole.extend_from_slice(part);
            Ok(())
        };
        bytes[length..].chunks(piece).try_for_each(|piece| body.feed(piece, &mut sink))?;
        Ok((whole, body == Body::Ended))
    }

    #[test]
    fn each_framing_gives_its_body_in_any_pieces() {
        for (reply, body, ends) in [
            (CHUNKED, "abc\r\n0\r\n\r\ndef", true),
            ("content-length: 2\r\n\r\nabc", "ab", true),
            ("\r\nabc", "abc", false),
        ] {
            (1..reply.len()).for_each(|piece| {
                assert_eq!(read(reply.as_bytes(), piece), Ok((body.into(), ends)))
            });
        }
    }

    #[test]
    fn a_cut_body_has_not_ended() {
        (0..CHUNKED.len())
            .for_each(|cut| assert!(!read(&CHUNKED.as_bytes()[..cut], 5).unwrap().1, "{cut}"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn garbage_between_chunks_reads_the_same_in_any_pieces(garbage in "[0-9a-g;\r\n]{0,40}", piece in 1..9_usize) {
            let reply = format!("transfer-encoding: chunked\r\n\r\n{garbage}");
            prop_assert_eq!(read(reply.as_bytes(), piece), read(reply.as_bytes(), 100));
        }
    }
}
