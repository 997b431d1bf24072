//! Finds the cell of each role in a row, and remembers which of a file's columns were used. Pure.

use std::{cell::OnceCell, collections::HashMap, rc::Rc};

use serde_json::Value;

use super::names::{self, FORMS, Form, Role};
use crate::api::{spec::Columns, status::shorten};

const MAX_TOKENS: f64 = 1e7;
/// A message names no more columns than this.
const MAX_NAMES_SHOWN: usize = 20;

pub struct Column {
    pub name: String,
    pub key: String,
    roles: Vec<(Role, usize)>,
    /// The request field that it stands for, once that has been looked up.
    pub request_field: OnceCell<Option<&'static str>>,
    pub used_as: std::cell::Cell<Option<Role>>,
}

/// The columns of one file, as far as it has been read.
pub struct Table<'a> {
    chosen: &'a Columns,
    by_name: HashMap<String, Rc<Column>>,
    /// In the order that they were found.
    pub columns: Vec<Rc<Column>>,
}

/// The cells of a row that have not been taken yet.
pub struct Row {
    pub cells: Vec<Cell>,
}

#[derive(Clone)]
pub struct Cell {
    pub column: Rc<Column>,
    pub value: Value,
}

impl<'a> Table<'a> {
    pub fn new(chosen: &'a Columns) -> Self {
        Self { chosen, by_name: HashMap::new(), columns: Vec::new() }
    }

    /// Calls `take` with the row, or with each of the rows that it has a list of.
    pub fn each_row(
        &mut self,
        value: Value,
        time: Option<&Cell>,
        take: &mut impl FnMut(Row) -> Result<(), String>,
    ) -> Result<(), String> {
        let mut row = self.row(value)?;
        row.cells.extend(time.filter(|_| row.find(Role::Timestamp, |_| true).is_none()).cloned());
        let roles = [Role::Chat, Role::Prompt, Role::InputTokens];
        let is_request = roles.iter().any(|role| row.find(*role, |_| true).is_some());
        let Some(list) = row.take_if(Role::Rows, |value| value.is_array() && !is_request) else {
            return take(row);
        };
        let time = row.find(Role::Timestamp, |_| true).map(|index| &row.cells[index]);
        let Value::Array(items) = list.value else { return Ok(()) };
        items.into_iter().try_for_each(|item| self.each_row(item, time, take))
    }

    fn row(&mut self, value: Value) -> Result<Row, String> {
        let fields = match value {
            Value::Object(fields) => fields,
            Value::String(_) => return Ok(Row { cells: vec![self.cell("prompt".into(), value)] }),
            _ => return Err("expected an object, or a prompt in quotes".into()),
        };
        let nested = |(.., path): (Role, &str, &str)| {
            let (first, rest) = path.split_once('.').filter(|_| !fields.contains_key(path))?;
            let value = fields.get(first)?.pointer(&format!("/{}", rest.replace('.', "/")))?;
            Some((path.to_owned(), value.clone()))
        };
        let mut nested = Vec::from_iter(names::chosen(self.chosen).filter_map(nested));
        // AIPerf gives a conversation's time in its first turn.
        let time = fields.get("turns").and_then(|turns| turns.get(0)?.get("timestamp"));
        nested.extend(time.map(|time| ("timestamp".into(), time.clone())));
        let cells = fields.into_iter().chain(nested).map(|(name, value)| self.cell(name, value));
        Ok(Row { cells: cells.collect() })
    }

    fn cell(&mut self, name: String, value: Value) -> Cell {
        let column = self.by_name.entry(name).or_insert_with_key(|name| {
            let column = Rc::new(Column {
                name: name.clone(),
                key: names::key(name),
                roles: names::roles(name, self.chosen),
                request_field: OnceCell::new(),
                used_as: None.into(),
            });
            self.columns.push(column.clone());
            column
        });
        Cell { column: column.clone(), value }
    }

    pub fn used_as(&self, role: Role) -> impl Iterator<Item = &Column> {
        self.columns.iter().map(Rc::as_ref).filter(move |column| column.used_as.get() == Some(role))
    }

    pub fn form(&self) -> Option<&'static Form> {
        let has = |wanted: &&str| {
            self.columns.iter().any(|column| column.key == *wanted || column.name == *wanted)
        };
        FORMS.iter().find(|form| form.columns.iter().all(has))
    }

    pub fn names(&self) -> String {
        name_list(self.columns.iter().map(Rc::as_ref))
    }

    /// Fails if the user has named a column that no row so far has.
    pub fn check_chosen(&self) -> Result<(), String> {
        let is_absent = |(.., written): &(Role, &str, &str)| {
            !self.columns.iter().any(|column| names::means(written, &column.name))
        };
        names::chosen(self.chosen).find(is_absent).map_or(Ok(()), |(_, field, written)| {
            Err(format!(
                "there is no column `{}` (workload.columns.{field}); the columns are {}",
                shorten(written, 60),
                self.names()
            ))
        })
    }
}

pub fn name_list<'a>(columns: impl Iterator<Item = &'a Column>) -> String {
    let mut names = Vec::from_iter(columns.take(MAX_NAMES_SHOWN + 1).map(ToString::to_string));
    names.iter_mut().skip(MAX_NAMES_SHOWN).for_each(|last| *last = "…".into());
    names.join(", ")
}

impl std::fmt::Display for Column {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}`", shorten(&self.name, 60))
    }
}

impl Column {
    fn rank(&self, role: Role) -> Option<usize> {
        self.roles.iter().find(|(own, _)| *own == role).map(|(_, rank)| *rank)
    }
}

impl Row {
    fn find(&self, role: Role, fits: impl Fn(&Value) -> bool) -> Option<usize> {
        let ranked = self.cells.iter().enumerate().filter_map(|(index, cell)| {
            let rank = cell.column.rank(role)?;
            (!cell.value.is_null() && fits(&cell.value)).then_some((rank, index))
        });
        ranked.min().map(|(_, index)| index)
    }

    pub fn take(&mut self, role: Role) -> Option<Cell> {
        self.take_if(role, |_| true)
    }

    /// For a role whose names are common words, so that a cell of another type means something else.
    pub fn take_if(&mut self, role: Role, fits: impl Fn(&Value) -> bool) -> Option<Cell> {
        let cell = self.cells.remove(self.find(role, fits)?);
        cell.column.used_as.set(Some(role));
        Some(cell)
    }

    pub fn take_text(&mut self, role: Role) -> Option<String> {
        let has_text = |value: &Value| value.as_str().is_some_and(|text| !text.trim().is_empty());
        let Value::String(text) = self.take_if(role, has_text)?.value else { return None };
        Some(text)
    }

    /// Takes a list or an object, as `is_kind` says, which may be JSON inside a text, as in CSV.
    pub fn take_json(&mut self, role: Role, is_kind: fn(&Value) -> bool) -> Option<Cell> {
        let inside = |value: &Value| {
            let text = value.as_str().filter(|text| text.trim_start().starts_with(['[', '{']))?;
            serde_json::from_str(text).ok().filter(is_kind)
        };
        let cell = self.take_if(role, |value| is_kind(value) || inside(value).is_some())?;
        Some(Cell { value: inside(&cell.value).unwrap_or(cell.value), column: cell.column })
    }

    /// A column of one of these roles that has no value in this row.
    pub fn empty(&self, roles: &[Role]) -> Option<&Column> {
        let has_role = |cell: &&Cell| roles.iter().any(|role| cell.column.rank(*role).is_some());
        self.cells
            .iter()
            .filter(has_role)
            .find(|cell| cell.value.is_null())
            .map(|cell| &*cell.column)
    }
}

impl Cell {
    pub fn number(&self) -> Option<f64> {
        let written = || self.value.as_str()?.trim().parse().ok();
        self.value.as_f64().or_else(written).filter(|number| number.is_finite())
    }

    pub fn tokens(&self) -> Result<u32, String> {
        // "2.000" is two thousand in many countries.
        let decimals = self.value.as_str().and_then(|text| text.trim().split_once('.'));
        let is_ambiguous =
            decimals.is_some_and(|(_, end)| end.len() == 3 && !end.contains(['e', 'E']));
        let is_count = |count: &f64| (0.0..=MAX_TOKENS).contains(count) && count.fract() == 0.0;
        let count = self.number().filter(|count| is_count(count) && !is_ambiguous);
        count.map(|count| count as u32).ok_or_else(|| {
            self.should_be("a whole number up to 10,000,000, written with plain digits only")
        })
    }

    pub fn should_be(&self, expected: &str) -> String {
        format!(
            "{} is {}, but should be {expected}",
            self.column,
            shorten(&self.value.to_string(), 60)
        )
    }
}
