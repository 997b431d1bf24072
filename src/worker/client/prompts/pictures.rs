//! JPEG pictures of any size, each different from all others. Pure.
//!
//! Encoding a whole picture would limit a client to a few dozen a second. But JPEG codes the blocks
//! between two restart markers independently, so a picture can be put together from tiles that were
//! encoded once. Its pixels then differ too, and those are what engines' caches hash.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use crate::{api::spec::Images, worker::client::random::generator};

/// The side of a minimum coded unit under 4:2:0 subsampling, in pixels.
const TILE_SIDE: u16 = 16;
const TILES: u16 = 256;
/// Pictures of fewer tiles could repeat by chance, and are quick to encode whole.
const MIN_TILES: usize = 8;
/// These two give about two bits a pixel, as a photograph has.
const QUALITY: u8 = 80;
const NOISE: u8 = 40;

const MARKER: u8 = 0xFF;
const START_OF_FRAME: u8 = 0xC0;
const START_OF_SCAN: u8 = 0xDA;
const FIRST_RESTART: u8 = 0xD0;
const END_OF_IMAGE: u8 = 0xD9;

static TILE_SET: LazyLock<Option<TileSet>> = LazyLock::new(TileSet::new);

/// The pictures of one message, as data URLs.
pub fn picture_urls(images: Images, random: &mut Pcg64Mcg) -> Result<Vec<String>, String> {
    let (width, height) = images.size();
    let mut url = || {
        let picture = picture(width.try_into().ok()?, height.try_into().ok()?, random)?;
        let mut url = String::from("data:image/jpeg;base64,");
        url.reserve_exact(picture.len().div_ceil(3) * 4);
        BASE64_STANDARD.encode_string(picture, &mut url);
        Some(url)
    };
    let urls: Option<_> = (0..images.count()).map(|_| url()).collect();
    urls.ok_or_else(|| format!("cannot make a picture of {width} × {height} pixels"))
}

fn picture(width: u16, height: u16, random: &mut Pcg64Mcg) -> Option<Vec<u8>> {
    let tiles = usize::from(width.div_ceil(TILE_SIDE)) * usize::from(height.div_ceil(TILE_SIDE));
    if tiles < MIN_TILES {
        return encode(width, height, random);
    }
    let set = TILE_SET.as_ref()?;
    let mut file = set.header.clone();
    file[set.size_at..][..4].copy_from_slice(&[height.to_be_bytes(), width.to_be_bytes()].concat());
    for index in 0..tiles {
        file.extend_from_slice(&set.tiles[usize::from(random.random::<u8>())]);
        let is_last = index + 1 == tiles;
        let marker = if is_last { END_OF_IMAGE } else { FIRST_RESTART + (index % 8) as u8 };
        file.extend_from_slice(&[MARKER, marker]);
    }
    Some(file)
}

/// A new colour for every `TILE_SIDE` rows, with noise, and a restart marker after each tile.
fn encode(width: u16, height: u16, random: &mut Pcg64Mcg) -> Option<Vec<u8>> {
    let row = 3 * usize::from(width);
    let mut pixels = vec![0; row * usize::from(height)];
    for band in pixels.chunks_mut(row * usize::from(TILE_SIDE)) {
        let colour = [(); 3].map(|()| random.random_range(0..=u8::MAX - NOISE));
        for pixel in band.chunks_mut(3) {
            let noise = random.random_range(0..NOISE);
            pixel.copy_from_slice(&colour.map(|part| part + noise));
        }
    }
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, QUALITY);
    encoder.set_sampling_factor(SamplingFactor::R_4_2_0);
    encoder.set_restart_interval(1);
    encoder.encode(&pixels, width, height, ColorType::Rgb).ok()?;
    Some(file)
}

struct TileSet {
    /// Everything before the first tile.
    header: Vec<u8>,
    /// Where the header has the height and the width.
    size_at: usize,
    tiles: Vec<Vec<u8>>,
}

impl TileSet {
    /// Encodes a column of tiles, and cuts it at its markers.
    fn new() -> Option<Self> {
        let file = encode(TILE_SIDE, TILES * TILE_SIDE, &mut generator([0; 4]))?;
        // After the start of the image, each segment is a marker and a length that includes itself.
        let (mut at, mut size_at) = (2, None);
        loop {
            let &[_, kind, high, low] = file.get(at..)?.first_chunk()?;
            size_at = size_at.or((kind == START_OF_FRAME).then_some(at + 5));
            at += 2 + usize::from(u16::from_be_bytes([high, low]));
            if kind == START_OF_SCAN {
                break;
            }
        }
        let (header, mut scan) = file.split_at_checked(at)?;
        let mut tiles = Vec::new();
        // Inside a tile, a zero follows every byte that looks like a marker.
        while let Some(end) = scan.windows(2).position(|pair| pair[0] == MARKER && pair[1] != 0) {
            tiles.push(scan[..end].to_vec());
            scan = &scan[end + 2..];
        }
        (tiles.len() == usize::from(TILES)).then_some(Self {
            header: header.into(),
            size_at: size_at?,
            tiles,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn pictures_of_any_size_decode_to_that_size_and_to_different_pixels() {
        let mut random = generator([1; 4]);
        for (width, height) in [(8, 8), (17, 33), (64, 32), (129, 9), (250, 131)] {
            let images = Images { count: Some(6), width: Some(width), height: Some(height) };
            let pixels = |url: &String| {
                let encoded = url.strip_prefix("data:image/jpeg;base64,").unwrap();
                let file = BASE64_STANDARD.decode(encoded).unwrap();
                let mut decoder = jpeg_decoder::Decoder::new(&file[..]);
                let pixels = decoder.decode().unwrap();
                let info = decoder.info().unwrap();
                assert_eq!((u32::from(info.width), u32::from(info.height)), (width, height));
                pixels
            };
            let urls = picture_urls(images, &mut random).unwrap();
            assert_eq!(HashSet::<_>::from_iter(urls.iter().map(pixels)).len(), 6);
        }
    }
}
