//! How soon a long trace starts, and in how much memory, beside one a tenth as long.

use std::{
    fs::File,
    io::{BufWriter, Write},
    time::Instant,
};

use serde_json::json;

use super::client::measure;
use crate::support::served::Served;

const ROWS: u32 = 1_000_000;
const MAX_SECONDS: f64 = 5.0;
const MAX_MEBIBYTES: f64 = 300.0;
/// Ten times the rows may take this many times the time and the memory.
const MAX_GROWTH: f64 = 12.0;

fn row(form: &str, nth: u32) -> String {
    let (millis, prompt) = (50 * nth, format!("Tell me about the number {nth}."));
    match form {
        "prompts.jsonl" => json!({"timestamp": millis, "prompt": prompt}).to_string(),
        "messages.jsonl" => {
            json!({"timestamp": millis, "messages": [{"role": "user", "content": prompt}]})
                .to_string()
        }
        "mooncake.jsonl" => {
            let ids = Vec::from_iter(
                (0..12).map(|block| if block < 4 { block } else { 12 * nth + block }),
            );
            json!({"timestamp": millis, "input_length": 6000, "output_length": 2, "hash_ids": ids})
                .to_string()
        }
        _ if nth == 0 => "TIMESTAMP,ContextTokens,GeneratedTokens".into(),
        _ => format!("{},900,2", jiff::Timestamp::from_millisecond(millis.into()).unwrap()),
    }
}

#[test]
#[ignore = "a benchmark"]
fn a_trace_of_a_million_rows_starts_soon_and_in_little_memory() {
    let (served, mut missed) = (Served::simulated(""), Vec::new());
    for form in ["prompts.jsonl", "messages.jsonl", "mooncake.jsonl", "azure.csv"] {
        let [(few_seconds, few_memory), (seconds, memory)] = [ROWS / 10, ROWS].map(|rows| {
            let mut file = BufWriter::new(File::create(served.machine.path(form)).unwrap());
            (0..rows).for_each(|nth| writeln!(file, "{}", row(form, nth)).unwrap());
            file.flush().unwrap();
            let flags =
                format!("--trace {form} --requests 1 --output-tokens 2 --warmup-requests 0 --json");
            let started = Instant::now();
            let run = measure(&served, &mut served.bench_command(&flags), "stdout");
            assert_eq!(run.report["requests"]["ok"], 1);
            (started.elapsed().as_secs_f64(), run.peak_mebibytes)
        });
        let growth = [seconds / few_seconds, memory / few_memory];
        println!(
            "{form:<15} {seconds:.2} s until the first reply (target: {MAX_SECONDS}), {memory:.0} MiB (target: {MAX_MEBIBYTES}); {:.1} and {:.1} times a tenth of the rows (target: at most {MAX_GROWTH})",
            growth[0], growth[1]
        );
        if seconds > MAX_SECONDS
            || memory > MAX_MEBIBYTES
            || growth.iter().any(|times| *times > MAX_GROWTH)
        {
            missed.push(form);
        }
    }
    assert_eq!(missed, [""; 0]);
}
