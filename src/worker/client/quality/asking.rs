//! Asks a client's share of the questions, greedily, and marks each reply.

use std::{
    cell::Cell,
    rc::Rc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    api::{
        spec::{Api, QualityCheck},
        status::{Failure, FailureKind, Mistake, Quality, Reason, shorten},
    },
    protocol::{Answers, JobReport, QualityShare, RequestShape},
    worker::client::{
        connection::{Connection, Payload, Server},
        outcome::RequestError,
        questions::{Question, Sample, is_right, without_reasoning},
        session::Session,
    },
};

const DEFAULT_MAX_TOKENS: u32 = 1024;
/// A request that fails by chance says nothing about the model, so it is sent again after these.
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(500)];
/// The check is given up after this many failed questions, if none was answered.
const MAX_FAILURES_AT_START: usize = 32;
/// The fields of `workload.body` that choose the model or how it thinks, and so apply here too.
const INHERITED_FIELDS: [&str; 3] = ["model", "chat_template_kwargs", "reasoning_effort"];
const MAX_REPLY_BYTES: usize = 16 << 20;
const SHOWN_BYTES: usize = 200;

struct Reply {
    /// Without reasoning.
    text: String,
    is_cut_off: bool,
}

struct Asker<'a> {
    check: &'a QualityCheck,
    is_chat: bool,
    /// What every request has.
    fields: Value,
    last_reply: Cell<Instant>,
}

pub async fn run(
    session: &Session,
    share: &QualityShare,
    shape: &RequestShape,
    sample: &Sample,
    report: &Mutex<JobReport>,
) -> Result<Answers, Failure> {
    report.lock().planned = Some(sample.questions.len() as u64);
    let servers = share.replicas.iter().map(|&replica| session.server(replica, shape).map(Rc::new));
    let servers = servers.collect::<Result<Vec<_>, _>>()?;
    let asker = &Asker::new(session, share, shape).await?;
    let own =
        sample.questions.iter().enumerate().skip(share.nth as usize).step_by(share.of as usize);
    let targets = share.replicas.iter().zip(&servers).cycle();
    let asked = own.zip(targets).map(async |((index, question), (replica, server))| {
        (index, question, *replica, asker.ask(server, question).await)
    });
    let mut replies = stream::iter(asked).buffer_unordered(share.slots.max(1) as usize);

    let (mut marks, mut mistakes) = (Vec::new(), Vec::new());
    let (mut first_failure, mut any_reply) = (None, false);
    while let Some((index, question, replica, reply)) = replies.next().await {
        let mark = mark(question, &reply);
        let text = match reply {
            Ok(reply) => reply.text,
            Err(error) if error.kind == FailureKind::Timeout && asker.is_stalled() => {
                let message = format!("no question was answered: {}", error.message);
                let hint = "Look in the log for a dead worker, or raise quality.timeout.";
                return Err(Failure::new(Reason::Stalled, message).on_replica(replica).hint(hint));
            }
            Err(error) => {
                let message = error.redacted(&session.secrets).message;
                first_failure.get_or_insert_with(|| all_failed(&message).on_replica(replica));
                message
            }
        };
        any_reply |= mark != Quality::FAILED;
        marks.push((index, char::from(mark)));
        if mark != Quality::RIGHT {
            let shown = |text: &str| excerpt(&session.secrets.redact(text));
            mistakes.push(Mistake {
                index: index as u32,
                question: shown(&question.text),
                expected: shown(&question.answers.join(" or ")),
                reply: shown(&text),
            });
        }
        report.lock().finished += 1;
        if !any_reply && marks.len() >= MAX_FAILURES_AT_START {
            break;
        }
    }
    // A client with few questions may fail them all by chance, which the score then shows.
    let is_telling =
        marks.len() >= MAX_FAILURES_AT_START.min(sample.questions.len() / share.of as usize);
    if let Some(failure) = first_failure.filter(|_| !any_reply && is_telling) {
        return Err(failure);
    }
    marks.sort_unstable();
    mistakes.sort_by_key(|mistake| mistake.index);
    mistakes.truncate(Quality::MAX_MISTAKES);
    Ok(Answers {
        questions: sample.digest.clone(),
        marks: marks.into_iter().map(|(_, mark)| mark).collect(),
        mistakes,
        reported: None,
        simulated: servers.iter().any(|server| server.simulated.get()),
    })
}

fn all_failed(first_error: &str) -> Failure {
    let message = format!("every question failed, the first with: {first_error}");
    Failure::new(Reason::ClientFailed, message)
        .hint("Check quality.maxTokens against the context length, and quality.body.")
}

/// A reply that was cut off is never right, since its last number or letter is an accident.
fn mark(question: &Question, reply: &Result<Reply, RequestError>) -> u8 {
    let Question { matching, choices, answers, .. } = question;
    match reply {
        Err(_) => Quality::FAILED,
        Ok(reply) if reply.is_cut_off => Quality::CUT_OFF,
        Ok(reply) if answers.iter().any(|it| is_right(*matching, &reply.text, it, choices)) => {
            Quality::RIGHT
        }
        Ok(_) => Quality::WRONG,
    }
}

/// Keeps the end too, where a reply has its answer.
fn excerpt(text: &str) -> String {
    let text = shorten(text, usize::MAX);
    if text.len() <= SHOWN_BYTES {
        return text;
    }
    let start = &text[..text.floor_char_boundary(SHOWN_BYTES / 2)];
    format!("{start} … {}", &text[text.ceil_char_boundary(text.len() - SHOWN_BYTES / 2)..])
}

impl<'a> Asker<'a> {
    async fn new(
        session: &Session,
        share: &'a QualityShare,
        shape: &RequestShape,
    ) -> Result<Self, Failure> {
        let check = &share.check;
        let max_tokens = check.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
        let mut fields = json!({"temperature": 0, "max_tokens": max_tokens});
        let mut model = session.config.model.clone();
        if model.is_none() {
            // A router has no list of models.
            let replica = share.replicas.first().filter(|_| !session.has_router());
            let engine = session.server(replica.copied().unwrap_or(0), shape)?;
            model = Connection::new(Rc::new(engine)).first_model().await;
        }
        let inherited = INHERITED_FIELDS.map(|name| (name, shape.body.0.get(name)));
        json_patch::merge(&mut fields, &json!({"model": model}));
        for (name, value) in inherited {
            value.into_iter().for_each(|value| fields[name] = value.clone());
        }
        json_patch::merge(&mut fields, &json!(check.body.clone().unwrap_or_default()));
        // A model that is only ever sent completions may have no chat template.
        let classes = || session.config.shapes.iter().flat_map(RequestShape::classes);
        let sends = |api: Api| classes().any(|class| class.api == api);
        let is_chat = sends(Api::Chat) || !sends(Api::Completions);
        Ok(Self { check, is_chat, fields, last_reply: Cell::new(Instant::now()) })
    }

    /// Without this, a server that hangs would take a timeout for each round of questions.
    fn is_stalled(&self) -> bool {
        self.last_reply.get().elapsed() >= self.check.timeout().0
    }

    async fn ask(&self, server: &Rc<Server>, question: &Question) -> Result<Reply, RequestError> {
        let (mut delays, timeout) = (RETRY_DELAYS.into_iter(), self.check.timeout());
        loop {
            let Ok(reply) = tokio::time::timeout(timeout.0, self.send(server, question)).await
            else {
                let message = format!("no reply within {timeout} (quality.timeout)");
                return Err(RequestError::new(FailureKind::Timeout, message));
            };
            if reply.is_ok() {
                self.last_reply.set(Instant::now());
            }
            match (&reply, delays.next()) {
                (Err(error), Some(delay)) if error.kind != FailureKind::Refused => {
                    tokio::time::sleep(delay).await
                }
                _ => return reply,
            }
        }
    }

    async fn send(&self, server: &Rc<Server>, question: &Question) -> Result<Reply, RequestError> {
        let prompt = question.prompt(self.check.instruction.as_deref());
        let (mut body, mut messages) = (self.fields.clone(), question.earlier.clone());
        messages.push(json!({"role": "user", "content": prompt}));
        let route = if self.is_chat {
            body["messages"] = messages.into();
            "/v1/chat/completions"
        } else {
            let texts = messages.iter().filter_map(|message| message["content"].as_str());
            body["prompt"] = Vec::from_iter(texts).join("\n").into();
            "/v1/completions"
        };
        let mut connection = Connection::new(server.clone());
        connection.begin(route, Some(Payload::json(&body))).await?;
        read_reply(&connection.read_whole(MAX_REPLY_BYTES).await?)
    }
}

fn read_reply(bytes: &[u8]) -> Result<Reply, RequestError> {
    // A damaged model may write bytes that are not UTF-8, which is a wrong answer and no failure.
    let text = String::from_utf8_lossy(bytes);
    let body: Value = serde_json::from_str(&text).unwrap_or_default();
    let choice = &body["choices"][0];
    let finish_reason = choice["finish_reason"].as_str();
    if !choice.is_object() || matches!(finish_reason, Some("abort" | "error")) {
        return Err(RequestError::new(FailureKind::Malformed, format!("no completion in: {text}")));
    }
    let content = &choice["message"]["content"];
    let parts = content.as_array().into_iter().flatten().filter(|part| part["type"] == "text");
    let pieces = [content, &choice["text"]].into_iter().chain(parts.map(|part| &part["text"]));
    let whole: String = pieces.filter_map(Value::as_str).collect();
    Ok(Reply {
        text: without_reasoning(&whole).into(),
        is_cut_off: finish_reason == Some("length"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_ignored_and_a_reply_that_was_cut_off_is_not_right() {
        let row = json!({"question": "3 + 4?", "answer": 7});
        let question = Question::of(&row, &Default::default(), None).unwrap();
        for (choice, expected) in [
            (json!({"message": {"content": "7", "reasoning_content": "8"}}), 'r'),
            (json!({"message": {"content": [{"type": "text", "text": "7"}]}}), 'r'),
            (json!({"text": "<think>8</think>7", "finish_reason": "stop"}), 'r'),
            (json!({"message": {"content": null, "reasoning": "7"}}), 'w'),
            (json!({"message": {"content": "7"}, "finish_reason": "length"}), 'c'),
            (json!({"message": {"content": "7"}, "finish_reason": "abort"}), 'f'),
            (json!(null), 'f'),
        ] {
            let reply = read_reply(json!({"choices": [choice]}).to_string().as_bytes());
            assert_eq!(char::from(mark(&question, &reply)), expected, "{choice}");
        }
        let long = excerpt(&format!("first{}last", "語".repeat(200)));
        assert!(long.starts_with("first") && long.ends_with("last") && long.len() < 210);
    }
}
