//! Whether a layout can divide a model's heads and layers.

use super::{
    model_size::Model,
    outcome::{CheckResult, Outcome},
};
use crate::{api::topology::ServerGroup, plan::Settings};

pub fn heads(model: &Model, group: &ServerGroup, settings: &Settings<'_>) -> CheckResult {
    let (tp, pp) = (u64::from(group.tp), u64::from(group.pp));
    let Some(heads) = model.heads() else {
        return (Outcome::Unchecked, "the config.json has no num_attention_heads".into());
    };
    let kv_heads = model.key_value_heads().unwrap_or(heads);
    if let Some(layers) = model.layers().filter(|layers| *layers < pp) {
        (Outcome::Failed, format!("PP {pp} is more than the model's {layers} layers"))
    // Under `dp`, `tp` is that of one attention rank already.
    } else if group.dp == 1 && settings.may_have_dp_attention() {
        (Outcome::Unchecked, "data-parallel attention splits the heads in its own way".into())
    } else if !heads.is_multiple_of(tp)
        && settings.lacks_its_file()
        && settings.engine().model.file_may_enable_dp_attention
    {
        let message = format!(
            "TP {tp} does not divide the model's {heads} attention heads, so the server's configuration file must turn on data-parallel attention"
        );
        (Outcome::Warning, message)
    } else if !heads.is_multiple_of(tp) {
        (Outcome::Failed, format!("TP {tp} does not divide the model's {heads} attention heads"))
    // With more ranks than key-value heads, the engines give each head to several ranks.
    } else if !kv_heads.is_multiple_of(tp) && !tp.is_multiple_of(kv_heads) {
        (
            Outcome::Failed,
            format!(
                "TP {tp} neither divides the model's {kv_heads} key-value heads nor is a multiple of them"
            ),
        )
    } else {
        (Outcome::Ok, format!("TP divides the model's {heads} attention heads"))
    }
}
