//! A document as Markdown, and as a terminal shows it.

use comfy_table::presets;

use super::document::{Block, ColumnKind, Table};
use crate::api::status::shorten;

const MAX_LINE_LENGTH: usize = 2000;

pub fn terminal(blocks: &[Block]) -> String {
    let line = |text: &str| shorten(text, MAX_LINE_LENGTH) + "\n";
    let block = |block: &Block| match block {
        Block::Section(text) => format!("\n{}", line(text)),
        Block::Heading(text) | Block::Text(text) | Block::Notice(text) => line(text),
        Block::List(items) => items.iter().map(|item| format!("- {}", line(item))).collect(),
        Block::Table(table) => {
            let capitals =
                |name: &str| name.to_uppercase().replace(" P50", " p50").replace(" P99", " p99");
            let header = table.columns.iter().map(|column| capitals(&column.name));
            columns(header.collect(), table.rows.clone())
        }
        Block::Code(lines) => lines.iter().map(|text| format!("  | {}", line(text))).collect(),
        Block::Charts(_) => String::new(),
        Block::Folded { summary, blocks, .. } => line(summary) + &terminal(blocks),
    };
    blocks.iter().map(block).collect()
}

/// Columns without rules, as kubectl prints them. A column with nothing in it is left out.
pub fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> String {
    let used = |column: &usize| rows.iter().any(|row| !row[*column].is_empty());
    let cells = |row: &[String; N]| (0..N).filter(used).map(|at| shorten(&row[at], 200)).collect();
    let header = (0..N).filter(used).map(|column| header[column].into());
    columns(header.collect(), rows.iter().map(cells).collect())
}

fn columns(header: Vec<String>, rows: Vec<Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_preset(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}

pub fn markdown(title: &str, blocks: &[Block]) -> String {
    format!("# {}\n{}", escape_markdown(title), markdown_blocks(blocks))
}

fn markdown_blocks(blocks: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Section(text) => format!("\n## {}\n", escape_markdown(text)),
        Block::Heading(text) => format!("\n### {}\n", escape_markdown(text)),
        Block::Text(text) => format!("\n{}\n", escape_markdown(text)),
        Block::Notice(text) => format!("\n> {}\n", escape_markdown(text)),
        Block::List(items) => items
            .iter()
            .fold("\n".into(), |list, item| format!("{list}- {}\n", escape_markdown(item))),
        Block::Table(table) => markdown_table(table),
        Block::Code(lines) => {
            let text = lines.join("\n");
            let ticks = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(ticks.max(2) + 1);
            format!("\n{fence}text\n{text}\n{fence}\n")
        }
        Block::Charts(_) => String::new(),
        Block::Folded { summary, blocks, .. } => {
            format!("\n{}\n{}", escape_markdown(summary), markdown_blocks(blocks))
        }
    };
    blocks.iter().map(block).collect()
}

fn markdown_table(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule = |kind: ColumnKind| if kind == ColumnKind::Figure { "--:" } else { "---" }.to_owned();
    let mut text = "\n".to_owned();
    text += &row(table.columns.iter().map(|column| escape_markdown(&column.name)).collect());
    text += &row(table.columns.iter().map(|column| rule(column.kind)).collect());
    text.extend(
        table
            .rows
            .iter()
            .map(|cells| row(cells.iter().map(|cell| escape_markdown(cell)).collect())),
    );
    text
}

/// One line that Markdown shows as it is: no emphasis, tag, link, list or cell border.
fn escape_markdown(text: &str) -> String {
    let text = shorten(text, MAX_LINE_LENGTH);
    let text = text.trim_start();
    let mut escaped = String::new();
    for (index, character) in text.char_indices() {
        let (before, after) = (&text[..index], &text[index + character.len_utf8()..]);
        let starts_list = after.is_empty() || after.starts_with([' ', '-']);
        let is_markup = match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' | '#' | '@' => {
                true
            }
            ':' => after.starts_with("//"),
            '.' if before.ends_with("www") => true,
            '-' | '+' => before.is_empty() && starts_list,
            '.' | ')' => {
                starts_list
                    && index > 0
                    && before.bytes().all(|character| character.is_ascii_digit())
            }
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\'));
        escaped.push(character);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_not_markdown() {
        for (name, written) in [
            ("a|b <img> *c*", r"a\|b \<img\> \*c\*"),
            ("![x](https://e.example)", r"!\[x\](https\://e.example)"),
            ("1. one\n# two", r"1\. one \# two"),
            ("---", r"\---"),
            ("FP8/tp4x2/max-num-seqs=1.5, -3%", "FP8/tp4x2/max-num-seqs=1.5, -3%"),
        ] {
            assert_eq!(escape_markdown(name), written);
        }
    }

    #[test]
    fn a_log_cannot_close_its_fence() {
        assert_eq!(
            markdown_blocks(&[Block::code("```\n\x1b[31m<b>")]),
            "\n````text\n```\n<b>\n````\n"
        );
    }
}
