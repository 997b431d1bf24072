//! The simulated engine's output.

/// Unlike `println!`, survives a closed pipe.
pub fn log_line(line: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stdout(), "{line}");
}

pub fn crash(message: &str, code: i32) -> ! {
    log_line(message);
    std::process::exit(code)
}
