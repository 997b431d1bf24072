//! Marks a trace's own prompts when a trial replays them again, so that the prefix cache cannot
//! serve them from the replay before. All prompts of one replay get the same mark, so they share
//! with each other what they shared before. Pure.

use serde_json::Value;

use crate::worker::client::api::Turn;

fn marked(text: &str, replay: u32) -> String {
    format!("{replay}. {text}")
}

pub fn mark_turns(turns: &[Turn], replay: u32) -> Vec<Turn> {
    let turn = |(index, turn): (usize, &Turn)| Turn {
        role: turn.role,
        text: if index == 0 { marked(&turn.text, replay) } else { turn.text.clone() },
    };
    turns.iter().enumerate().map(turn).collect()
}

/// For a prompt that is among a request's fields.
pub fn mark_fields(fields: &mut Value, replay: u32) {
    for place in ["/messages/0/content", "/prompt", "/input"] {
        fields.pointer_mut(place).into_iter().for_each(|prompt| mark(prompt, replay));
    }
}

fn mark(prompt: &mut Value, replay: u32) {
    match prompt {
        Value::String(text) => *text = marked(text, replay),
        // The lowest ids are special tokens in many vocabularies.
        Value::Array(ids) if ids.iter().all(Value::is_number) => {
            ids.insert(0, (100 + replay).into())
        }
        Value::Array(parts) if parts.iter().all(Value::is_object) => {
            parts.insert(0, serde_json::json!({"type": "text", "text": marked("", replay)}))
        }
        Value::Array(prompts) => prompts.iter_mut().for_each(|prompt| mark(prompt, replay)),
        _ => {}
    }
}
