//! Says how a file was read, so that a wrong reading does not go unseen. Pure.

use std::path::Path;

use super::{
    names::Role,
    row::{Table, name_list},
};
use crate::protocol::RequestShape;

/// What was decided while a file was read.
#[derive(Debug, Default)]
pub struct Reading {
    pub format: String,
    /// The tool or the dataset whose columns it has.
    pub form: Option<&'static str>,
    pub rows: u64,
    /// What each column was used for, and which rows were left out.
    pub details: Vec<String>,
}

/// The rows that are not sent.
#[derive(Default)]
pub struct LeftOut {
    pub empty: u64,
    pub duplicates: u64,
}

impl Reading {
    /// Such as "CSV in Azure form, 200 rows".
    pub fn headline(&self) -> String {
        let form = self.form.map(|form| format!(" in {form} form")).unwrap_or_default();
        format!("{}{form}, {} row(s)", self.format, self.rows)
    }

    pub fn sentence(&self, path: &Path) -> String {
        format!("read {} as {}: {}", path.display(), self.headline(), self.details.join("; "))
    }
}

pub fn details(
    table: &Table<'_>,
    shape: &RequestShape,
    time_unit: Option<&str>,
    block_tokens: u32,
    left_out: &LeftOut,
) -> Vec<String> {
    let used = |roles: &[Role]| {
        let names = name_list(roles.iter().flat_map(|role| table.used_as(*role)));
        Some(names).filter(|names| !names.is_empty())
    };
    let text =
        used(&[Role::Body, Role::System, Role::Context, Role::Chat, Role::Prompt, Role::Input]);
    let lengths = used(&[Role::InputTokens]).or_else(|| used(&[Role::HashIds]));
    let prompts = match (text, lengths) {
        (Some(names), _) => format!("prompts from {names}"),
        (_, Some(names)) => format!("synthetic prompts with the lengths in {names}"),
        _ => "synthetic prompts of workload.inputTokens".into(),
    };
    let recorded = used(&[Role::Answer]).filter(|_| shape.output_tokens.is_none());
    let in_chat = used(&[Role::Chat]).filter(|_| shape.output_tokens.is_none());
    let replies = (used(&[Role::OutputTokens]).map(|names| format!("reply lengths from {names}")))
        .or(recorded.map(|names| format!("replies as long as {names}, which is not sent")))
        .or(in_chat.map(|names| format!("replies as long as any that {names} records")))
        .filter(|_| shape.api.descriptor().streams_tokens);
    let unused = table.columns.iter().filter(|column| column.used_as.get().is_none());
    let unused = Some(name_list(unused.map(AsRef::as_ref))).filter(|names| !names.is_empty());
    let counted = |rows: u64, what: &str| (rows > 0).then(|| format!("{rows} row(s) {what}"));
    let all = [
        Some(prompts),
        replies,
        used(&[Role::Timestamp])
            .zip(time_unit)
            .map(|(names, unit)| format!("times from {names} ({unit})")),
        used(&[Role::Delay]).map(|names| format!("other times from {names}, counted from the sending of the session's previous request")),
        used(&[Role::HashIds]).map(|names| {
            format!("shared prefixes from {names}, in blocks of {block_tokens} tokens")
        }),
        used(&[Role::RequestField, Role::ExtraFields])
            .map(|names| format!("request fields from {names}")),
        unused.map(|names| format!("not used: {names}")),
        counted(left_out.empty, "left out, with no request to send"),
        counted(left_out.duplicates, "left out, with the same prompt as an earlier row"),
    ];
    all.into_iter().flatten().collect()
}
