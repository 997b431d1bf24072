//! The `kv_transfer_params` by which a router joins a prefill and a decode server, as vLLM's NIXL
//! connector has them. Pure.
//!
//! The router asks a prefill server for one token. It then sends the request to a decode server,
//! with the parameters from the prefill server's reply.

use serde_json::{Value, json};

pub const FIELD: &str = "kv_transfer_params";
const CACHED_TOKENS: &str = "remote_prefill_cached_tokens";

/// What a router sends to the prefill server in place of `request`, which is an object.
pub fn prefill_request(request: &Value) -> Value {
    let mut prefill = request.clone();
    let one_if_set = |field: &str| request.get(field).map(|_| 1);
    let changes = json!({
        "max_tokens": 1,
        "max_completion_tokens": one_if_set("max_completion_tokens"),
        "min_tokens": one_if_set("min_tokens"),
        "stream": false,
        "stream_options": null,
        FIELD: {"do_remote_decode": true, "do_remote_prefill": false},
    });
    json_patch::merge(&mut prefill, &changes);
    prefill
}

pub fn asks_for_prefill(parameters: &Value) -> bool {
    parameters["do_remote_decode"] == true
}

/// The parameters in a prefill server's reply.
pub fn prefilled(request_id: &str, prompt_tokens: u32, cached_tokens: u32) -> Value {
    json!({
        "do_remote_prefill": true,
        "do_remote_decode": false,
        "remote_request_id": request_id,
        "remote_num_tokens": prompt_tokens,
        CACHED_TOKENS: cached_tokens,
    })
}

/// If a prefill server has read the prompt, the hits in that server's cache.
pub fn remote_hits(parameters: &Value) -> Option<u64> {
    (parameters["do_remote_prefill"] == true)
        .then(|| parameters[CACHED_TOKENS].as_u64().unwrap_or(0))
}
