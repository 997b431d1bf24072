//! The context length, the experts and the chat template of a Hugging Face model's folder.

use std::path::Path;

use serde_json::Value;

use super::files::json_in;

const CONTEXT_KEYS: [&str; 7] = [
    "max_position_embeddings",
    "n_positions",
    "max_seq_len",
    "seq_length",
    "model_max_length",
    "max_sequence_length",
    "max_seq_length",
];

const EXPERT_KEYS: [&str; 4] =
    ["n_routed_experts", "num_local_experts", "num_experts", "moe_num_experts"];

/// The starts of the `model_type`s for which the engines have a chat format of their own.
const BUILT_IN_FORMATS: [&str; 7] =
    ["deepseek", "gpt_oss", "kimi", "inkling", "cohere", "grok", "minicpm"];

/// With one of these, a processor, Mistral's tokenizer or a script may write the chat format.
const OTHER_FORMAT_FILES: [&str; 6] = [
    "preprocessor_config.json",
    "processor_config.json",
    "tekken.json",
    "params.json",
    "encoding",
    "additional_chat_templates",
];

/// A model that also takes images has its decoder's fields under `text_config`.
fn decoder(config: &Value) -> &Value {
    Some(&config["text_config"]).filter(|text| text.is_object()).unwrap_or(config)
}

/// The routed experts in a layer. A model counts as dense, with 0, only if its config describes
/// a decoder and nothing anywhere in it hints at experts.
pub fn experts(config: &Value) -> Option<u64> {
    let decoder = decoder(config);
    let counted =
        EXPERT_KEYS.iter().find_map(|key| decoder[key].as_u64().filter(|count| *count > 0));
    let has_heads = ["num_attention_heads", "n_head"].iter().any(|key| decoder[key].is_u64());
    counted.or((has_heads && !hints_at_experts(config)).then_some(0))
}

fn hints_at_experts(config: &Value) -> bool {
    let is_hint =
        |text: &str| ["expert", "moe"].iter().any(|word| text.to_lowercase().contains(word));
    let is_set = |value: &Value| !(value.is_null() || *value == 0 || *value == false);
    config.as_object().into_iter().flatten().any(|(key, value)| {
        let names_the_kind = key == "model_type" || key == "architectures";
        (is_hint(key) && is_set(value))
            || (names_the_kind && is_hint(&value.to_string()))
            || hints_at_experts(value)
    })
}

/// The longest context that any engine derives from the config. They differ in key and scaling.
pub fn context_tokens(config: &Value) -> Option<u64> {
    let decoder = decoder(config);
    let longest = CONTEXT_KEYS.iter().filter_map(|key| decoder[key].as_u64()).max()?;
    let rope = ["rope_scaling", "rope_parameters"].map(|key| &decoder[key]);
    // A model with several kinds of layer has parameters for each.
    let by_layer = rope.iter().filter_map(|rope| rope.as_object()).flat_map(|all| all.values());
    let factor = (rope.into_iter().chain(by_layer))
        // The length of Llama 3 is already the scaled one.
        .filter(|rope| rope["rope_type"] != "llama3")
        .filter_map(|rope| rope["factor"].as_f64())
        .fold(1.0, f64::max);
    Some((longest as f64 * factor) as u64).filter(|tokens| *tokens > 0)
}

/// None unless the tokenizer's files are there, and nothing else could supply a template.
pub fn has_chat_template(folder: &Path, config: &Value) -> Option<bool> {
    let has = |name: &str| folder.join(name).exists();
    let tokenizer = json_in(folder, "tokenizer_config.json");
    let is_written = !tokenizer["chat_template"].is_null() && tokenizer["chat_template"] != "";
    if is_written || has("chat_template.jinja") || has("chat_template.json") {
        return Some(true);
    }
    let kind = config["model_type"].as_str().unwrap_or_default();
    let may_have_another = BUILT_IN_FORMATS.iter().any(|start| kind.starts_with(start))
        || OTHER_FORMAT_FILES.into_iter().any(has)
        || !config["vision_config"].is_null()
        || !tokenizer["auto_map"].is_null();
    let has_tokenizer =
        tokenizer.is_object() || (has("tokenizer.json") && !has("tokenizer_config.json"));
    (has_tokenizer && !may_have_another).then_some(false)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_context_is_the_longest_that_the_config_allows() {
        let scaled = |rope: Value| json!({"max_position_embeddings": 4096, "rope_scaling": rope});
        for (config, expected) in [
            (json!({"n_positions": 1024}), Some(1024)),
            (json!({"text_config": {"max_position_embeddings": 512}, "seq_length": 9}), Some(512)),
            (scaled(Value::Null), Some(4096)),
            (scaled(json!({"type": "linear", "factor": 4.0})), Some(16384)),
            (scaled(json!({"full_attention": {"factor": 2}})), Some(8192)),
            (scaled(json!({"rope_type": "llama3", "factor": 8.0})), Some(4096)),
            (json!({"max_position_embeddings": -1}), None),
            (Value::Null, None),
        ] {
            assert_eq!(context_tokens(&config), expected, "{config}");
        }
    }

    #[test]
    fn a_model_is_dense_only_if_nothing_hints_at_experts() {
        for (config, expected) in [
            (json!({"num_attention_heads": 32, "num_experts": null, "use_moe": false}), Some(0)),
            (json!({"num_attention_heads": 32, "n_routed_experts": 256}), Some(256)),
            (json!({"text_config": {"num_local_experts": 16}}), Some(16)),
            (json!({"n_head": 48, "ffn_config": {"moe_num_experts": 16}}), None),
            (json!({"num_attention_heads": 32, "model_type": "new_moe"}), None),
            (json!({"model_type": "llama"}), None),
            (Value::Null, None),
        ] {
            assert_eq!(experts(&config), expected, "{config}");
        }
    }

    #[test]
    fn a_template_is_missing_only_if_nothing_else_could_supply_one() {
        let plain = ("tokenizer_config.json", "{}");
        for (kind, files, expected) in [
            ("gpt2", &[plain][..], Some(false)),
            ("gpt2", &[("tokenizer.json", "")], Some(false)),
            ("gpt2", &[], None),
            ("llama", &[("tokenizer_config.json", r#"{"chat_template": "x"}"#)], Some(true)),
            ("llama", &[plain, ("chat_template.jinja", "x")], Some(true)),
            ("llama", &[("tokenizer_config.json", "{"), ("tokenizer.json", "")], None),
            ("mistral", &[plain, ("tekken.json", "")], None),
            ("deepseek_v32", &[plain], None),
        ] {
            let folder = tempfile::tempdir().unwrap();
            for (name, content) in files {
                std::fs::write(folder.path().join(name), content).unwrap();
            }
            let found = has_chat_template(folder.path(), &json!({"model_type": kind}));
            assert_eq!(found, expected, "{kind} {files:?}");
        }
    }
}
