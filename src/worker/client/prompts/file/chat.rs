//! Lists of messages and turns, as datasets record them. Pure.

use serde_json::Value;

use crate::{api::status::shorten, worker::client::api::Turn};

/// Where each request of a conversation ends: at a turn of the user's that is answered or is last.
pub fn request_ends(turns: &[Turn]) -> impl Iterator<Item = usize> {
    (1..=turns.len()).filter(|&end| {
        turns[end - 1].role == "user" && turns.get(end).is_none_or(|next| next.role != "user")
    })
}

pub fn up_to(turns: &[Turn], request: u32) -> &[Turn] {
    &turns[..request_ends(turns).nth(request as usize).unwrap_or(turns.len())]
}

/// Whether a list's items say who is speaking. Otherwise they are all the user's.
pub fn has_speakers(items: &[Value]) -> bool {
    items.iter().any(|item| {
        ["from", "role", "content"].iter().any(|name| item.get(name).is_some())
            && user_text(item).is_none()
    })
}

/// The text of one of MT-bench's or AIPerf's turns, or of AIPerf's `texts`.
pub fn user_text(item: &Value) -> Option<String> {
    match item {
        Value::String(text) => Some(text.clone()),
        Value::Array(parts) => {
            Some(parts.iter().map(user_text).collect::<Option<Vec<_>>>()?.join("\n"))
        }
        _ => user_text(["text", "texts", "contents"].iter().find_map(|name| item.get(name))?),
    }
}

/// The length that one of AIPerf's turns asks of its reply.
pub fn reply_tokens(item: &Value) -> Option<u32> {
    let tokens = ["output_length", "max_tokens"].iter().find_map(|name| item[name].as_u64())?;
    Some(tokens.clamp(1, 10_000_000) as u32)
}

/// The user's turns, with an empty reply between each two, which the server's own will replace.
pub fn unanswered(texts: Vec<String>) -> Vec<Turn> {
    let pair = |text| [Turn { role: "assistant", text: String::new() }, Turn::user(text)];
    texts.into_iter().flat_map(pair).skip(1).collect()
}

/// The texts in a message, whose content may be a list of parts.
pub fn texts(message: &Value) -> impl Iterator<Item = &str> {
    let content = &message["content"];
    let parts = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
    parts.iter().filter_map(|part| part.as_str().or(part["text"].as_str()))
}

/// Removes the recorded answer from the end of OpenAI's messages, and returns its length in bytes.
pub fn remove_answer(messages: &mut Vec<Value>) -> Option<usize> {
    let mut bytes = None;
    while let Some(answer) = messages.pop_if(|message| message["role"] == "assistant") {
        let calls = answer["tool_calls"].as_array().into_iter().flatten();
        let calls: usize = calls.map(|call| call["function"].to_string().len()).sum();
        bytes = Some(texts(&answer).map(str::len).sum::<usize>() + calls);
    }
    // In a fine-tuning file, this says whether to learn from a message.
    for message in messages.iter_mut().filter_map(Value::as_object_mut) {
        message.remove("weight");
    }
    bytes
}

pub fn conversation(turns: &[Value]) -> Result<Vec<Turn>, String> {
    let mut unknown_role = None;
    let turn = |turn: &Value| {
        let text = |names: [&str; 2]| {
            let found = names.iter().find_map(|name| turn[name].as_str());
            found.ok_or_else(|| format!("a turn has no text in `{}` or `{}`", names[0], names[1]))
        };
        let written = text(["from", "role"])?;
        let role = match written.trim().to_lowercase().as_str() {
            "human" | "user" | "prompter" => "user",
            "system" | "developer" => "system",
            "gpt" | "assistant" | "chatgpt" | "bard" | "bing" | "bot" | "model" => "assistant",
            // Datasets also call the assistant by its model's name.
            _ => {
                unknown_role.get_or_insert_with(|| shorten(written, 60));
                "assistant"
            }
        };
        Ok(Turn { role, text: text(["value", "content"])?.into() })
    };
    let mut turns: Vec<Turn> = turns.iter().map(turn).collect::<Result<_, String>>()?;
    if let Some(role) = unknown_role.filter(|_| turns.iter().all(|turn| turn.role != "user")) {
        return Err(format!("no turn is the user's; write `human` or `user` in place of `{role}`"));
    }
    // Many chat templates refuse a conversation that the assistant opens.
    let opening = turns.iter().take_while(|turn| turn.role == "assistant").count();
    turns.drain(..opening);
    Ok(turns)
}
