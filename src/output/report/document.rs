//! What a report is made of, whether it becomes a page, Markdown or a terminal's text.
//!
//! Blocks hold plain text. Each format escapes it as it writes it, so no other code has to.

use crate::api::status::shorten;

pub enum Block {
    Section(String),
    Heading(String),
    Text(String),
    /// What the reader must not miss.
    Notice(String),
    List(Vec<String>),
    Table(Table),
    /// Lines to keep as they are.
    Code(Vec<String>),
    /// Only a page shows these.
    Charts(Vec<Chart>),
    /// Blocks that a page can collapse.
    Folded {
        summary: String,
        open: bool,
        blocks: Vec<Block>,
    },
}

pub struct Chart {
    pub title: String,
    pub caption: String,
    /// The one part of a document that is markup already.
    pub svg: String,
    pub legend: Vec<LegendEntry>,
    pub wide: bool,
}

/// One entry of a legend.
#[derive(Clone)]
pub struct LegendEntry {
    pub symbol: char,
    pub color: String,
    pub name: String,
    /// The series of its chart that it stands for.
    pub series: Option<usize>,
}

#[derive(Default)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

pub struct Column {
    pub name: String,
    pub kind: ColumnKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ColumnKind {
    Name,
    Figure,
    Prose,
}

/// A value under its column's name, so that the two cannot drift apart. None is an empty cell.
pub struct Cell(&'static str, ColumnKind, String);

pub fn name(column: &'static str, value: impl Into<Option<String>>) -> Cell {
    Cell(column, ColumnKind::Name, shorten(&value.into().unwrap_or_default(), 200))
}

pub fn figure(column: &'static str, value: impl Into<Option<String>>) -> Cell {
    Cell(column, ColumnKind::Figure, shorten(&value.into().unwrap_or_default(), 200))
}

pub fn prose(column: &'static str, value: impl Into<Option<String>>) -> Cell {
    Cell(column, ColumnKind::Prose, shorten(&value.into().unwrap_or_default(), 2000))
}

impl Block {
    /// A column with nothing in it is left out, and so is a table with no rows.
    pub fn table<const N: usize>(rows: impl IntoIterator<Item = [Cell; N]>) -> Option<Self> {
        let rows: Vec<[Cell; N]> = rows.into_iter().collect();
        let used: Vec<usize> =
            (0..N).filter(|column| rows.iter().any(|row| !row[*column].2.is_empty())).collect();
        let first = rows.first()?;
        let column = |&index: &usize| Column { name: first[index].0.into(), kind: first[index].1 };
        let cells = |row: &[Cell; N]| used.iter().map(|&index| row[index].2.clone()).collect();
        Some(Self::Table(Table {
            columns: used.iter().map(column).collect(),
            rows: rows.iter().map(cells).collect(),
        }))
    }

    pub fn code(text: &str) -> Self {
        Self::Code(text.lines().map(|line| shorten(line, 2000)).collect())
    }

    /// Says how many of a list were left out to keep the report readable.
    pub fn left_out(all: usize, shown: usize, what: &str) -> Option<Self> {
        (all > shown)
            .then(|| Self::Text(format!("And {} more {what}; results.csv has all.", all - shown)))
    }
}
