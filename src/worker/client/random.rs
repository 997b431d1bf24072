//! Random numbers that are the same in every client and every run.

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

/// A generator for one purpose. Nearby keys give unrelated numbers.
pub fn generator(key: [u64; 4]) -> Pcg64Mcg {
    let mix = |state: u64, part: u64| {
        rand::RngExt::random::<u64>(&mut Pcg64Mcg::seed_from_u64(state ^ part))
    };
    Pcg64Mcg::seed_from_u64(key.into_iter().fold(0, mix))
}
