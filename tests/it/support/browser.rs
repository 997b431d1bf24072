//! A report in real Chromium.

use std::{fs, process::Command};

use serde_json::Value;

use super::{machine::Machine, repository, text};

/// What a reader finds at phone width, under `light`, `dark` and `withoutScripts`, and the lines of
/// the console. `browser.html` puts the page in three frames, and uses each as a reader would.
pub fn in_browser(machine: &Machine, page: &str) -> (Value, Vec<String>) {
    fs::write(machine.path("around.html"), include_str!("browser.html").replace("PAGE", page))
        .unwrap();
    let output = Command::new(repository("scripts/browser"))
        .args(["--allow-file-access-from-files", "--enable-logging=stderr", "--dump-dom"])
        .arg(format!("file://{}", machine.path("around.html").display()))
        .output()
        .unwrap();
    let (dom, log) = (text(&output.stdout), text(&output.stderr));
    let hex = dom.split_once("<body>").and_then(|(_, rest)| rest.split_once("</body>"));
    let hex = hex.unwrap_or_else(|| panic!("{dom}{log}")).0.trim();
    let byte = |at: usize| u8::from_str_radix(&hex[at..at + 2], 16).expect(&log);
    let facts = serde_json::from_slice(&Vec::from_iter((0..hex.len()).step_by(2).map(byte)));
    // The frame without scripts says that it has blocked the page's.
    let console =
        log.lines().filter(|line| line.contains(":CONSOLE") && !line.contains("is sandboxed"));
    (facts.unwrap(), console.map(Into::into).collect())
}
