//! What is wrong with a file, and where.

pub struct FormatError {
    /// Counted from 1, where the format's reader began.
    pub line: usize,
    pub message: String,
}

impl FormatError {
    /// Leaves out the parser's own position, which need not be that in the file.
    pub fn of_json(line: usize, error: &serde_json::Error) -> Self {
        let message = error.to_string().split(" at line ").next().unwrap_or_default().into();
        Self { line, message }
    }
}
