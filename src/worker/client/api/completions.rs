//! `api: completions`. Its reply is read by `text`.

use super::{
    body::{RequestFormat, Route},
    text,
};

pub const FORMAT: RequestFormat = RequestFormat {
    body: |parts| parts.with_prompt(text::default_body(parts)),
    route: |_, _| Route::Json("/v1/completions"),
};
