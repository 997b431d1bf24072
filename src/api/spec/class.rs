//! One class of `workload.mix`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Columns, Images, Object, Slo, Span, Tokens};

pub const MAX_CLASSES: usize = 16;

/// One kind of request in a mix. It takes the workload's value for each field that it does not set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Class {
    /// The class's name in results.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Its share of the prompts, relative to the other classes' weights. A conversation counts once. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.000001, max = 1_000_000_000))]
    pub weight: Option<f64>,
    /// Limits for this class, which replace those of `objective.slo`. Only `attainment` is inherited from there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slo: Option<Slo>,
    /// The length of each synthetic prompt. A class that sets it does not use the workload's `dataset`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<Tokens>,
    /// The length of each reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<Tokens>,
    /// For `api: embeddings`: how many inputs each request has.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 2048))]
    pub batch_size: Option<u32>,
    /// The fraction at the start of each synthetic prompt that is the same for the whole class.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub shared_prefix: Option<f64>,
    /// How many different shared prefixes it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub shared_prefix_count: Option<u32>,
    /// How many requests each of its conversations has. A class that sets it does not use the workload's `dataset`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turns: Option<Tokens>,
    /// The time from the end of a reply to the next turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub think_time: Option<Span>,
    /// Synthetic pictures to send with each of its requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub images: Option<Images>,
    /// The file that its prompts come from. Classes that share a file get different prompts from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub dataset: Option<String>,
    /// Names the columns of its dataset, where that file's own names are not recognised.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<Columns>,
    /// Starts its dataset again when that runs out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reuse_prompts: Option<bool>,
    /// Fields to merge into each request's JSON, after the workload's. Set `model` here to name a LoRA adapter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Object>,
}

impl Class {
    pub fn weight(&self) -> f64 {
        self.weight.unwrap_or(1.0)
    }
}
