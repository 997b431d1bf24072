//! Kinds of simulated space. Each has its own layouts and flags, and its own way for them to interact.

mod costs;
mod dense;
mod experts;
mod held_out;

use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::Server;
use super::choice::{Choice, Flag, Sharding};

pub struct Family {
    pub name: &'static str,
    pub draw: fn(&mut Pcg64Mcg, Lengths) -> Design,
}

pub const DEVELOPMENT: [Family; 2] =
    [Family { name: "dense", draw: dense::draw }, Family { name: "experts", draw: experts::draw }];
pub use held_out::HELD_OUT;

/// The mean tokens of a request.
#[derive(Clone, Copy)]
pub struct Lengths {
    pub input: u32,
    pub output: u32,
}

/// One model on one kind of GPU, and all that a user might try on it.
pub struct Design {
    pub layouts: Vec<Sharding>,
    pub variants: Vec<&'static str>,
    /// The first is in every matrix.
    pub flags: Vec<Flag>,
    pub server: Box<dyn Fn(&Choice) -> Server>,
}

/// What cannot be calculated, such as how well a kernel suits a shape. Fixed for one space.
#[derive(Clone, Copy)]
struct Effects(u64);

impl Effects {
    fn new(random: &mut Pcg64Mcg) -> Self {
        Self(random.random())
    }

    /// Uniform from `low` to `high`, and the same for the same key.
    fn between(self, low: f64, high: f64, key: impl std::fmt::Debug) -> f64 {
        let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let hash = format!("{key:?}").bytes().fold(self.0, mix);
        <Pcg64Mcg as rand::SeedableRng>::seed_from_u64(hash).random_range(low..high)
    }

    /// A factor within this share of 1.
    fn factor(self, share: f64, key: impl std::fmt::Debug) -> f64 {
        self.between(1.0 - share, 1.0 + share, key)
    }
}

fn one_of<T: Clone>(random: &mut Pcg64Mcg, all: &[T]) -> T {
    all[random.random_range(0..all.len())].clone()
}
