//! What one row of a quality dataset asks, and which answers are right. Pure.

use serde::Serialize;
use serde_json::{Value, json};

use super::matching::{letter_of, normalized, number};
use crate::{
    api::{
        spec::{Columns, Matching, QuestionColumns},
        status::shorten,
    },
    worker::client::prompts::names::{self, Role},
};

/// These come before the workload's names, among which a worked `solution` is preferred.
const ANSWER_NAMES: [&str; 5] = ["answer", "answers", "answerkey", "target", "label"];
const CHOICES_NAMES: [&str; 2] = ["choices", "options"];
const ASK_FOR_A_LETTER: &str = "Answer with the letter of the correct choice.";

#[derive(Debug, Serialize)]
pub struct Question {
    /// The messages before the question, such as a system message or examples.
    pub earlier: Vec<Value>,
    /// With its context and its choices.
    pub text: String,
    pub choices: Vec<String>,
    /// Any of them is right. There is at least one.
    pub answers: Vec<String>,
    pub matching: Matching,
}

/// Whether a header with these names has both a question and an answer.
pub fn names_columns(header: &[String], columns: &QuestionColumns) -> bool {
    let row: Value = header.iter().map(|name| (name.trim(), "x")).collect();
    prompt(&row, columns).is_some() && answer(&row, columns).is_some()
}

impl Question {
    /// Without `matching`, the row decides.
    pub fn of(
        row: &Value,
        columns: &QuestionColumns,
        matching: Option<Matching>,
    ) -> Result<Self, String> {
        let missing = |what: &str, field: &str| {
            let names = row.as_object().into_iter().flat_map(|row| row.keys().map(String::as_str));
            let names = shorten(&Vec::from_iter(names).join(", "), 200);
            format!("the row has no {what}; its columns are [{names}]; see quality.columns.{field}")
        };
        for (field, name) in [("context", &columns.context), ("system", &columns.system)] {
            if name.as_ref().is_some_and(|name| named(row, name).is_none()) {
                return Err(missing(field, field));
            }
        }
        let no_question = || missing("question", "prompt");
        let asked = prompt(row, columns).ok_or_else(no_question)?;
        let (mut earlier, mut text) = split_messages(asked).ok_or_else(no_question)?;
        let text_of = |chosen: &Option<String>, role: Role| {
            column(row, chosen, role).filter(|cell| *cell != asked).and_then(as_text)
        };
        if let Some(system) = text_of(&columns.system, Role::System) {
            earlier.insert(0, json!({"role": "system", "content": system}));
        }
        let before = text_of(&columns.context, Role::Context);
        let after = text_of(&None, Role::Input).filter(|_| columns.prompt.is_none());
        text = Vec::from_iter([before, Some(text), after].into_iter().flatten()).join("\n\n");

        let choices = choices(row, columns)?;
        if columns.choices.is_some() && choices.is_empty() {
            return Err(missing("choices", "choices"));
        }
        for (letter, choice) in ('A'..='Z').zip(&choices) {
            text += &format!("\n{letter}. {choice}");
        }
        let written: Vec<&Value> = match answer(row, columns) {
            Some(Value::Array(all)) => all.iter().collect(),
            one => one.into_iter().collect(),
        };
        let first = written.first().copied().and_then(as_text);
        let first = first.ok_or_else(|| missing("answer", "answer"))?;
        let matching = matching.unwrap_or(match () {
            () if !choices.is_empty() => Matching::Choice,
            () if first.contains("####") || first.parse::<f64>().is_ok() => Matching::Number,
            () => Matching::Exact,
        });
        let answers = written.iter().map(|answer| right_answer(answer, matching, &choices));
        let answers = answers.collect::<Result<_, _>>()?;
        Ok(Self { earlier, text, choices, answers, matching })
    }

    /// The user's message.
    pub fn prompt(&self, instruction: Option<&str>) -> String {
        let has_letters = self.matching == Matching::Choice && !self.choices.is_empty();
        match instruction.or(has_letters.then_some(ASK_FOR_A_LETTER)) {
            None | Some("") => self.text.clone(),
            Some(instruction) => format!("{}\n\n{instruction}", self.text),
        }
    }
}

fn prompt<'a>(row: &'a Value, columns: &QuestionColumns) -> Option<&'a Value> {
    column(row, &columns.prompt, Role::Chat).or_else(|| column(row, &columns.prompt, Role::Prompt))
}

fn answer<'a>(row: &'a Value, columns: &QuestionColumns) -> Option<&'a Value> {
    let usual = ANSWER_NAMES.iter().find_map(|name| named(row, name).filter(|it| !it.is_null()));
    usual
        .filter(|_| columns.answer.is_none())
        .or_else(|| column(row, &columns.answer, Role::Answer))
}

fn named<'a>(row: &'a Value, written: &str) -> Option<&'a Value> {
    let field = |object: &'a Value, written: &str| {
        let mut fields = object.as_object()?.iter();
        object
            .get(written)
            .or_else(|| Some(fields.find(|(name, _)| names::means(written, name))?.1))
    };
    field(row, written).or_else(|| written.split('.').try_fold(row, field))
}

/// The cell that the user has chosen, or else the one with the best name for this role.
fn column<'a>(row: &'a Value, chosen: &Option<String>, role: Role) -> Option<&'a Value> {
    if let Some(written) = chosen {
        return named(row, written).filter(|cell| !cell.is_null());
    }
    let ranked = row.as_object()?.iter().filter_map(|(name, cell)| {
        let roles = names::roles(name, &Columns::default());
        Some((roles.iter().find(|(own, _)| *own == role && !cell.is_null())?.1, cell))
    });
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, cell)| cell)
}

fn as_text(cell: &Value) -> Option<String> {
    match cell {
        Value::String(text) => Some(text.trim().replace("\r\n", "\n")).filter(|it| !it.is_empty()),
        Value::Number(_) | Value::Bool(_) => Some(cell.to_string()),
        _ => None,
    }
}

/// The messages before the user's last, and its text. Any that follow would give the answer away.
fn split_messages(cell: &Value) -> Option<(Vec<Value>, String)> {
    let Some(messages) = cell.as_array() else { return Some((Vec::new(), as_text(cell)?)) };
    let last = messages.iter().rposition(|message| message["role"] == "user")?;
    Some((messages[..last].to_vec(), as_text(&messages[last]["content"])?))
}

/// A list, which a CSV cell holds as JSON, or the columns `A`, `B` and so on.
fn choices(row: &Value, columns: &QuestionColumns) -> Result<Vec<String>, String> {
    let cell = match &columns.choices {
        Some(written) => named(row, written),
        None => CHOICES_NAMES.iter().find_map(|name| named(row, name)),
    };
    let list = match cell {
        Some(Value::String(text)) => serde_json::from_str(text).unwrap_or_default(),
        // ARC has the texts beside their labels.
        Some(Value::Object(parts)) => parts.get("text").cloned().unwrap_or_default(),
        Some(Value::Null) => json!([]),
        Some(list) => list.clone(),
        None if row.get("B").is_none() => json!([]),
        None => ('A'..='Z').map_while(|letter| row.get(letter.to_string()).cloned()).collect(),
    };
    let list = list.as_array().filter(|list| list.len() <= 26);
    let list = list.ok_or("the choices must be a JSON list of at most 26")?;
    Ok(list.iter().map(|choice| as_text(choice).unwrap_or_default()).collect())
}

/// In the form that replies are compared with.
fn right_answer(cell: &Value, matching: Matching, choices: &[String]) -> Result<String, String> {
    let text = as_text(cell).ok_or("an answer must be text or a number")?;
    let last_part = text.rsplit("####").next().unwrap_or_default().trim();
    let shown = shorten(last_part, 60);
    match matching {
        Matching::Number => number(&text)
            .map(|number| number.to_string())
            .ok_or(format!("the answer `{shown}` has no number; see quality.match")),
        Matching::Exact | Matching::Contains if last_part.is_empty() => {
            Err("the answer is empty after its `####`".into())
        }
        Matching::Exact | Matching::Contains => Ok(last_part.into()),
        Matching::Choice => {
            let count = if choices.is_empty() { 10 } else { choices.len() };
            let bare = text.trim_matches(['(', ')', '.']).to_ascii_uppercase();
            let by_letter = ('A'..='Z').position(|letter| bare == letter.to_string());
            let by_text = || choices.iter().position(|own| normalized(own) == normalized(&text));
            // A whole number is a place from 0, as on the Hub. In quotes it may be a choice's text.
            let place = match cell.as_u64() {
                Some(place) => Some(place as usize),
                None => by_letter.filter(|at| *at < count).or_else(by_text).or(text.parse().ok()),
            };
            let letter = place.filter(|place| *place < count).and_then(letter_of);
            letter.map(String::from).ok_or(format!(
                "the answer `{shown}` is not a choice's letter, its text, or its place from 0"
            ))
        }
    }
}
