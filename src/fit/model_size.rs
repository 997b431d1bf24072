//! A model's shape and the size of its weights, from its Hugging Face files.

use serde_json::Value;

use crate::api::{
    spec::Object,
    status::{ModelFiles, StoredWeights},
};

/// The kinds of decoder whose parameters the sums below count: gated MLPs, and attention in every layer.
const KNOWN_MODEL_TYPES: [&str; 16] = [
    "deepseek_v2",
    "deepseek_v3",
    "gemma",
    "gemma2",
    "gemma3_text",
    "granite",
    "kimi_k2",
    "llama",
    "mistral",
    "mixtral",
    "olmo2",
    "phi3",
    "qwen2",
    "qwen2_moe",
    "qwen3",
    "qwen3_moe",
];

/// Some indexes of quantized checkpoints count every parameter as 16 bits. Scales and layers that
/// are left unquantized explain a total up to this many times the estimate.
const MAX_INDEX_OVER_ESTIMATE: f64 = 1.5;

const MAX_STORED_BYTES: usize = 8192;

pub struct Model {
    pub config: Value,
    pub stored: Option<StoredWeights>,
}

#[derive(Debug)]
pub struct Size {
    pub bytes: f64,
    /// Where the figure is from, for the message.
    pub source: &'static str,
}

/// Norms and biases, a few in ten thousand, are left out.
struct Parameters {
    /// Quantization leaves these as they are.
    embeddings: f64,
    layers: f64,
    /// Of those in the layers.
    attention: f64,
    routed_experts: f64,
}

/// The fractions of a model's bytes that data parallelism treats in their own ways.
pub struct Shares {
    pub attention: f64,
    pub routed_experts: f64,
}

impl Model {
    pub fn of(files: &ModelFiles) -> Self {
        Self { config: Value::Object(files.config.0.clone()), stored: files.weights }
    }

    /// None if the fields that the sums need take too much room for a trial's status.
    pub fn files(mut self, experts: Option<u64>) -> Option<ModelFiles> {
        drop_lists(&mut self.config);
        let is_small = self.config.to_string().len() <= MAX_STORED_BYTES;
        let config = Object(self.config.as_object().filter(|_| is_small)?.clone());
        Some(ModelFiles { config, weights: self.stored, experts })
    }

    /// A model that also takes images has its decoder's fields under `text_config`.
    fn decoder(&self) -> &Value {
        Some(&self.config["text_config"]).filter(|text| text.is_object()).unwrap_or(&self.config)
    }

    fn field(&self, names: &[&str]) -> Option<u64> {
        names.iter().find_map(|name| self.decoder()[name].as_u64()).filter(|count| *count > 0)
    }

    pub fn heads(&self) -> Option<u64> {
        self.field(&["num_attention_heads", "n_head", "n_heads", "num_heads"])
    }

    /// None under latent attention, where every rank has the whole cache.
    pub fn key_value_heads(&self) -> Option<u64> {
        self.field(&["num_key_value_heads"]).filter(|_| self.field(&["kv_lora_rank"]).is_none())
    }

    pub fn layers(&self) -> Option<u64> {
        self.field(&["num_hidden_layers", "n_layer", "n_layers", "num_layers"])
    }

    fn parameters(&self) -> Option<Parameters> {
        let kind = self.decoder()["model_type"]
            .as_str()
            .filter(|kind| KNOWN_MODEL_TYPES.contains(kind))?;
        let size = |name: &str| self.field(&[name]).map(|count| count as f64);
        let (hidden, heads, layers) =
            (size("hidden_size")?, self.heads()? as f64, self.layers()? as f64);
        let attention = match size("kv_lora_rank") {
            Some(latent) => {
                let (plain, rotary, value) =
                    (size("qk_nope_head_dim")?, size("qk_rope_head_dim")?, size("v_head_dim")?);
                let queries = heads * (plain + rotary);
                size("q_lora_rank").map_or(hidden * queries, |rank| rank * (hidden + queries))
                    + hidden * (latent + rotary)
                    + heads * (latent * (plain + value) + value * hidden)
            }
            None => {
                let width = size("head_dim").unwrap_or(hidden / heads);
                2.0 * hidden * width * (heads + size("num_key_value_heads").unwrap_or(heads))
            }
        };
        let dense = size("intermediate_size")?;
        let (mut width_of_all_layers, mut routed_width) = (layers * dense, 0.0);
        if let Some(experts) = self.field(&["num_local_experts", "num_experts", "n_routed_experts"])
        {
            let each = size("moe_intermediate_size").unwrap_or(dense);
            let shared = size("n_shared_experts").unwrap_or(0.0) * each
                + size("shared_expert_intermediate_size").unwrap_or(0.0);
            let dense_layers = size("first_k_dense_replace").unwrap_or(0.0).min(layers);
            routed_width = (layers - dense_layers) * experts as f64 * each;
            width_of_all_layers =
                dense_layers * dense + (layers - dense_layers) * shared + routed_width;
        }
        let is_tied =
            self.decoder()["tie_word_embeddings"].as_bool().unwrap_or(kind.starts_with("gemma"));
        Some(Parameters {
            embeddings: size("vocab_size")? * hidden * if is_tied { 1.0 } else { 2.0 },
            layers: layers * attention + 3.0 * hidden * width_of_all_layers,
            attention: layers * attention,
            routed_experts: 3.0 * hidden * routed_width,
        })
    }

    /// None for a kind of model whose parameters cannot be counted.
    pub fn shares(&self) -> Option<Shares> {
        let count = self.parameters()?;
        let all = count.embeddings * 16.0 / self.quantized_bits().unwrap_or(16.0) + count.layers;
        Some(Shares {
            attention: count.attention / all,
            routed_experts: count.routed_experts / all,
        })
    }

    /// How many numbers of one token's KV cache each of `tp` GPUs holds, over all layers. None if
    /// that is not known, or if some layers keep only a window of tokens.
    pub fn cache_numbers_per_token(&self, tp: u32) -> Option<f64> {
        self.parameters()?;
        let size = |name: &str| self.field(&[name]).map(|count| count as f64);
        if size("sliding_window").is_some() && self.decoder()["use_sliding_window"] != false {
            return None;
        }
        let heads = self.heads()? as f64;
        let per_layer = match size("kv_lora_rank") {
            // Latent attention has one head, so TP copies the cache and does not divide it.
            Some(latent) => latent + size("qk_rope_head_dim")?,
            None => {
                let own_heads =
                    (size("num_key_value_heads").unwrap_or(heads) / f64::from(tp)).ceil();
                2.0 * own_heads * size("head_dim").unwrap_or(size("hidden_size")? / heads)
            }
        };
        Some(per_layer * self.layers()? as f64)
    }

    /// Of a checkpoint that is stored quantized.
    fn quantized_bits(&self) -> Option<f64> {
        let settings = &self.config["quantization_config"];
        let group = settings["config_groups"].as_object().and_then(|groups| groups.values().next());
        // ModelOpt's names, such as NVFP4, W4A8_AWQ and FP8_PER_CHANNEL_PER_TOKEN.
        let algorithm = [settings, &settings["quantization"]].map(|own| own["quant_algo"].as_str());
        let is_like = |parts: [&str; 3]| {
            algorithm.iter().flatten().any(|name| parts.iter().any(|part| name.contains(part)))
        };
        let named = match settings["quant_method"].as_str() {
            Some("fp8" | "fbgemm_fp8") => Some(8.0),
            _ if is_like(["FP4", "W4", "INT4"]) => Some(4.0),
            _ if is_like(["FP8", "W8", "INT8"]) => Some(8.0),
            _ if settings["load_in_4bit"] == true => Some(4.0),
            _ if settings["load_in_8bit"] == true => Some(8.0),
            _ => None,
        };
        settings["bits"]
            .as_f64()
            .or(group.and_then(|group| group["weights"]["num_bits"].as_f64()))
            .or(named)
    }

    /// As loaded, given the values of the server's `--quantization` and `--dtype`.
    pub fn size(&self, quantization: Option<&str>, dtype: Option<&str>) -> Result<Size, String> {
        let is_quantized = self.config["quantization_config"].is_object();
        // Unless told otherwise, the engines load a 32-bit checkpoint in 16 bits.
        let plain_bits = if matches!(dtype, Some("float32" | "float")) { 32.0 } else { 16.0 };
        let is_32_bit = ["torch_dtype", "dtype"].iter().any(|name| self.config[name] == "float32");
        let stated_bits = if is_32_bit { 32.0 } else { 16.0 };
        let stored_bits = self.stored.and_then(|stored| stored.bits).unwrap_or(stated_bits);
        let bits = match quantization {
            _ if is_quantized => self.quantized_bits(),
            None => Some(plain_bits),
            Some("fp8") => Some(8.0),
            Some(other) => return Err(format!("what --quantization {other} makes of the weights")),
        };
        let estimate = self.parameters().zip(bits).map(|(count, bits)| Size {
            bytes: (count.embeddings * plain_bits + count.layers * bits) / 8.0,
            source: "estimated from config.json",
        });
        let unknown = "this config.json does not give the size of the weights; put them, or model.safetensors.index.json, beside it";
        let Some(StoredWeights { bytes, is_measured, .. }) = self.stored else {
            return estimate.ok_or(unknown.into());
        };
        let source = if is_measured { "by the weights' files" } else { "by the safetensors index" };
        let is_overstated =
            |own: &Size| !is_measured && bytes > MAX_INDEX_OVER_ESTIMATE * own.bytes;
        Ok(match bits {
            _ if is_quantized => estimate.filter(is_overstated).unwrap_or(Size { bytes, source }),
            Some(bits) if quantization.is_some() => estimate.unwrap_or(Size {
                bytes: bytes * bits / stored_bits,
                source: "estimated from the stored size",
            }),
            _ => Size { bytes: bytes * plain_bits / stored_bits, source },
        })
    }
}

/// The sums read none, and those of layers or of modules can be long.
fn drop_lists(config: &mut Value) {
    if let Some(fields) = config.as_object_mut() {
        fields.retain(|_, value| !value.is_array() && !value.is_null());
        fields.values_mut().for_each(drop_lists);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LLAMA_8B: &str =
        "model_type: llama, hidden_size: 4096, intermediate_size: 14336, num_attention_heads: 32,
        num_key_value_heads: 8, num_hidden_layers: 32, vocab_size: 128256";

    fn model(fields: &str, stored_bytes: Option<f64>) -> Model {
        let stored =
            stored_bytes.map(|bytes| StoredWeights { bytes, bits: None, is_measured: false });
        Model { config: serde_yaml::from_str(&format!("{{{fields}}}")).unwrap(), stored }
    }

    #[test]
    fn estimates_match_the_published_parameter_counts() {
        for (name, fields, published) in [
            ("Llama 3.1 8B", LLAMA_8B, 8.03e9),
            (
                "SmolLM2 135M",
                "model_type: llama, hidden_size: 576, intermediate_size: 1536, num_attention_heads: 9,
                 num_key_value_heads: 3, num_hidden_layers: 30, vocab_size: 49152, tie_word_embeddings: true",
                134.5e6,
            ),
            (
                "Mixtral 8x7B",
                "model_type: mixtral, hidden_size: 4096, intermediate_size: 14336, num_attention_heads: 32,
                 num_key_value_heads: 8, num_hidden_layers: 32, vocab_size: 32000, num_local_experts: 8",
                46.7e9,
            ),
            (
                "Qwen3 30B-A3B",
                "model_type: qwen3_moe, hidden_size: 2048, intermediate_size: 6144, moe_intermediate_size: 768, head_dim: 128,
                 num_attention_heads: 32, num_key_value_heads: 4, num_hidden_layers: 48, vocab_size: 151936, num_experts: 128",
                30.5e9,
            ),
            (
                "DeepSeek V3",
                "model_type: deepseek_v3, hidden_size: 7168, intermediate_size: 18432, moe_intermediate_size: 2048,
                 num_attention_heads: 128, num_hidden_layers: 61, vocab_size: 129280, n_routed_experts: 256,
                 n_shared_experts: 1, first_k_dense_replace: 3, q_lora_rank: 1536, kv_lora_rank: 512,
                 qk_nope_head_dim: 128, qk_rope_head_dim: 64, v_head_dim: 128",
                671e9,
            ),
        ] {
            let ratio = model(fields, None).size(None, None).unwrap().bytes / 2.0 / published;
            assert!((ratio - 1.0).abs() < 0.002, "{name}: {ratio}");
        }
    }

    #[test]
    fn the_size_follows_the_precision_and_is_not_guessed() {
        let gigabytes = |model: Model, quantization, dtype| {
            model.size(quantization, dtype).ok().map(|size| (size.bytes / 1e9).round())
        };
        assert_eq!(gigabytes(model(LLAMA_8B, None), Some("fp8"), None), Some(9.0));
        assert_eq!(gigabytes(model(LLAMA_8B, None), None, Some("float32")), Some(32.0));
        assert_eq!(gigabytes(model(LLAMA_8B, None), Some("torchao"), None), None);
        let awq = format!("{LLAMA_8B}, quantization_config: {{quant_method: awq, bits: 4}}");
        assert_eq!(gigabytes(model(&awq, None), Some("awq"), None), Some(6.0));
        assert_eq!(gigabytes(model(&awq, Some(7e9)), None, None), Some(7.0));
        assert_eq!(gigabytes(model("model_type: other", None), None, None), None);
        assert_eq!(
            gigabytes(model("model_type: other, torch_dtype: float32", Some(40e9)), None, None),
            Some(20.0)
        );
    }
}
