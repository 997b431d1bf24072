//! A request for the embeddings of several prompts, each made as it would be if it were sent alone.

use super::source::{FIRST_WARMUP_NUMBER, Prompts};
use crate::{
    protocol::JobId,
    worker::client::api::{self, Prepared},
};

/// Warm-up requests have neighbouring numbers, so the numbers of one's inputs must be far apart.
const WARMUP_STRIDE: u64 = 1 << 50;

/// The numbers of the prompts in the request that begins with `first`.
pub fn numbers(prompts: &Prompts, first: u64) -> impl DoubleEndedIterator<Item = u64> {
    let warms_up = prompts.job == JobId::Warmup || first >= FIRST_WARMUP_NUMBER;
    let stride = if warms_up { WARMUP_STRIDE } else { 1 };
    (0..u64::from(prompts.shape.inputs_per_request())).map(move |nth| first + nth * stride)
}

pub fn request(prompts: &Prompts, first: u64) -> Result<Prepared, String> {
    let each = numbers(prompts, first).map(|number| prompts.request(number, 0, &[]));
    api::batch(each.collect::<Result<_, _>>()?)
}
