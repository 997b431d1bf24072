//! The columns that are sent as fields of a request. Any other is a dataset's own note. Pure.

use serde_json::{Map, Value};

use super::{
    names::{self, Role},
    row::{Cell, Row},
};
use crate::api::spec::{Api, WorkUnit};

/// OpenAI's, and those that vLLM, SGLang and llama.cpp add.
#[rustfmt::skip]
const TEXT_FIELDS: [&str; 59] = [
    "max_tokens", "max_completion_tokens", "min_tokens", "n", "best_of", "stop", "stop_token_ids",
    "ignore_eos", "seed", "temperature", "top_p", "top_k", "min_p", "typical_p", "presence_penalty",
    "frequency_penalty", "repetition_penalty", "repeat_penalty", "length_penalty", "logit_bias",
    "logprobs", "top_logprobs", "prompt_logprobs", "echo", "stream_options", "use_beam_search",
    "tools", "tool_choice", "parallel_tool_calls", "functions", "function_call", "response_format",
    "structured_outputs", "guided_json", "guided_regex", "guided_choice", "guided_grammar",
    "json_schema", "grammar", "ebnf", "reasoning_effort", "include_reasoning", "separate_reasoning",
    "chat_template", "chat_template_kwargs", "add_generation_prompt", "continue_final_message",
    "add_special_tokens", "skip_special_tokens", "include_stop_str_in_output", "truncate_prompt_tokens",
    "allowed_token_ids", "bad_words", "cache_salt", "cache_prompt", "prompt_cache_key", "lora_path",
    "mm_processor_kwargs", "vllm_xargs",
];

const EMBEDDING_FIELDS: [&str; 5] =
    ["dimensions", "encoding_format", "add_special_tokens", "truncate_prompt_tokens", "cache_salt"];

/// OpenAI's for images and video, and those that SGLang and vllm-omni add.
#[rustfmt::skip]
const MEDIA_FIELDS: [&str; 32] = [
    "n", "size", "width", "height", "seconds", "fps", "num_frames", "seed", "quality", "style",
    "background", "response_format", "output_format", "output_compression", "output_quality",
    "negative_prompt", "num_inference_steps", "guidance_scale", "guidance_scale_2", "true_cfg_scale",
    "flow_shift", "boundary_ratio", "strength", "input_reference", "reference_url", "image_reference",
    "image_url", "enable_teacache", "generator_device", "lora", "extra_params", "diffusers_kwargs",
];

/// Fields whose value is a list. A dataset may have prose under the same name.
const LIST_FIELDS: [&str; 2] = ["tools", "functions"];

const TOKEN_FIELDS: [&str; 3] = ["max_tokens", "max_completion_tokens", "min_tokens"];

/// Takes a row's request fields. `is_typed` is false where every cell is text, as in CSV.
pub fn take(row: &mut Row, api: Api, is_typed: bool) -> Result<Map<String, Value>, String> {
    let known: &[&str] = match api.descriptor().unit {
        WorkUnit::Token => &TEXT_FIELDS,
        WorkUnit::Input => &EMBEDDING_FIELDS,
        WorkUnit::Clip | WorkUnit::Request => &MEDIA_FIELDS,
    };
    let mut fields = Map::new();
    for cell in std::mem::take(&mut row.cells) {
        let find = || known.iter().copied().find(|name| names::key(name) == cell.column.key);
        let name = *cell.column.request_field.get_or_init(find);
        match name.zip(name.map(|name| value(name, &cell, is_typed)).transpose()?.flatten()) {
            Some((name, value)) => {
                cell.column.used_as.set(Some(Role::RequestField));
                fields.insert(name.into(), value);
            }
            None => row.cells.push(cell),
        }
    }
    if let Some(Value::Object(extra)) =
        row.take_json(Role::ExtraFields, Value::is_object).map(|cell| cell.value)
    {
        fields.extend(extra);
    }
    Ok(fields)
}

/// None if the cell is not that field after all.
fn value(name: &str, cell: &Cell, is_typed: bool) -> Result<Option<Value>, String> {
    let needs_list = LIST_FIELDS.contains(&name);
    let written = cell.value.as_str().filter(|_| !is_typed || needs_list);
    let value = written.and_then(|text| text.parse().ok()).unwrap_or_else(|| cell.value.clone());
    Ok(match value {
        // vLLM refuses an empty list of tools.
        Value::Array(ref items) if needs_list && !items.is_empty() => Some(value),
        _ if needs_list => None,
        // In JSON a null removes one of our own fields, but in a table it is an empty cell.
        Value::Null => is_typed.then_some(value),
        _ if TOKEN_FIELDS.contains(&name) && !value.is_i64() => Some(cell.tokens()?.into()),
        // pandas writes 7.0 throughout a column that has an empty cell.
        _ => Some(
            match value
                .as_f64()
                .filter(|number| value.is_f64() && *number == f64::from(*number as i32))
            {
                Some(whole) => (whole as i32).into(),
                None => value,
            },
        ),
    })
}
