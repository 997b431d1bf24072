//! Files in each format and form, written here as their tools' documentation describes them.

use std::io::Write;

use serde_json::{Value, json};

use super::*;
use crate::{plan::tests::planned, protocol::RequestShape};

fn shape(workload: &str) -> RequestShape {
    let plan =
        planned(&format!("gpus: 1, server: {{engine: simulated}}, workload: {{{workload}}}"));
    plan.unwrap().trial(0, 0).candidate.variant.scenarios[0].shape.clone()
}

/// `workload` names the file, such as `trace: f.csv`.
fn read(workload: &str, bytes: impl AsRef<[u8]>) -> Result<Dataset, String> {
    let (shape, folder) = (shape(workload), tempfile::tempdir().unwrap());
    let path = folder.path().join(shape.prompt_file.as_ref().unwrap());
    std::fs::write(&path, bytes).unwrap();
    let folder = format!("{}/", folder.path().display());
    Dataset::read(&path, &shape).map_err(|message| message.replace(&folder, ""))
}

#[track_caller]
fn assert_refused(workload: &str, bytes: impl AsRef<[u8]>, parts: &[&str]) {
    let error = read(workload, bytes).err().unwrap_or_default();
    assert!(parts.iter().all(|part| error.contains(part)), "{workload}: {error:?} lacks {parts:?}");
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// An entry's first request, with only what it has.
fn request(entry: &DatasetEntry) -> Value {
    let mut request = entry.fields();
    if let Content::Conversation(turns) = &entry.content {
        let turns = up_to(turns, 0).iter().map(|turn| format!("{}: {}", turn.role, turn.text));
        request["turns"] = turns.collect();
    }
    let reply = entry.output_tokens(0).or(entry.recorded_reply_tokens(0));
    json_patch::merge(&mut request, &json!({"in": entry.input_tokens, "out": reply}));
    request
}

#[test]
fn files_as_people_save_them_read_like_a_clean_one() {
    let clean = "{\"prompt\": \"日本\"}\n\"two, \\\"2\\\"\"\n{\"prompt\": \"three\", \"outputTokens\": 3}\n";
    let table = "prompt,outputTokens\n日本,\n\"two, \"\"2\"\"\",\nthree,3\n";
    let utf16 = |text: &str| {
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes))
    };
    let expected = read("dataset: f", clean).unwrap().entries;
    assert_eq!(expected.len(), 3);
    for (name, bytes) in [
        ("f", format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n")).into_bytes()),
        ("f", format!("\n \n{}", clean.trim()).into_bytes()),
        ("f", format!("\u{feff}\n[{}]", clean.trim().replace('\n', ",\n")).into_bytes()),
        ("f", format!("{{\"data\": [\n{}]}}", clean.trim().replace('\n', ",\n")).into_bytes()),
        ("f.txt", clean.replace('{', "{\n  ").into_bytes()),
        ("f", clean.replace('\n', "\r").into_bytes()),
        ("f", utf16(clean)),
        ("f", clean.repeat(2).into_bytes()),
        ("f", clean.replace(": 3", ": 3.0, \"inputTokens\": null").into_bytes()),
        ("f", clean.replace(": 3", ": \"3\"").into_bytes()),
        ("f.gz", clean.split_inclusive('\n').flat_map(|line| gzipped(line.as_bytes())).collect()),
        ("f", table.into()),
        ("f.csv", format!("sep=,\nExported today,\n\n{table}").into_bytes()),
        ("f.CSV.gz", gzipped(format!("\u{feff}{}", table.replace('\n', "\r\n")).as_bytes())),
        (
            "f.csv",
            "Prompt ;Output Tokens;\n日本;;\n \n\"two, \"\"2\"\"\";;\nthree;3e0;\n;;\n".into(),
        ),
        ("f.csv", "outputTokens, prompt\r, 日本\r, \"two, \"\"2\"\"\"\r3, three".into()),
        ("f.txt", utf16("\tprompt\tosl\n0\t日本\t\n1\ttwo, \"2\"\t\n2\tthree\t3\n")),
    ] {
        let shown = String::from_utf8_lossy(&bytes).into_owned();
        assert_eq!(read(&format!("dataset: {name}"), bytes).unwrap().entries, expected, "{shown}");
    }
}

#[test]
fn each_line_of_a_text_is_a_prompt() {
    for first in ["Question, please", "[INST] Hello", "{name} says", "\"Well,\" she said"] {
        let read = read("dataset: f.txt", format!("{first}\r\n\r\n{first}\n")).unwrap();
        assert_eq!((read.reading.rows, read.entries.len()), (2, 1));
        assert_eq!(request(&read.entries[0]), json!({"turns": [format!("user: {first}")]}));
    }
}

#[test]
fn each_form_gives_its_request_and_nothing_else() {
    let [system, user, answer] = [("system", "s"), ("user", "u"), ("assistant", "12345678")]
        .map(|(role, text)| json!({"role": role, "content": text}));
    let turns = json!([{"from": "Human", "value": "u"}, {"from": "claude", "value": "12345678"}]);
    for (row, expected) in [
        (
            json!({"id": 1, "system": "s", "conversations": turns, "tools": "[]"}),
            json!({"turns": ["system: s", "user: u"], "out": 2}),
        ),
        (
            json!({"conversations": turns, "temperature": 0.5, "extra_body": {"a": 1}}),
            json!({"turns": ["user: u"], "out": 2, "temperature": 0.5, "a": 1}),
        ),
        (
            json!({"conversation": [user, answer], "model": "m", "turn": 1}),
            json!({"turns": ["user: u"], "out": 2}),
        ),
        (
            json!({"messages": [system, user, answer], "tools": "[{}]", "source": "x"}),
            json!({"messages": [system, user], "tools": [{}], "out": 2}),
        ),
        (
            json!({"messages": [user, answer], "continue_final_message": true}),
            json!({"messages": [user, answer], "continue_final_message": true}),
        ),
        (json!({"prompt": [user], "completion": "1234"}), json!({"messages": [user], "out": 1})),
        (
            json!({"custom_id": "a", "url": "/v1", "body": {"model": "m", "messages": [user], "own": 1, "max_completion_tokens": 9}}),
            json!({"messages": [user], "own": 1, "max_completion_tokens": 9, "out": 9}),
        ),
        (
            json!({"instruction": "a", "input": "b", "output": "12345", "text": "a b 12345"}),
            json!({"turns": ["user: a\n\nb"], "out": 2}),
        ),
        (
            json!({"instruction": "a", "input": "", "context": "c"}),
            json!({"turns": ["user: c\n\na"]}),
        ),
        (
            json!({"question": "a", "answer": "#### 4", "body": "b"}),
            json!({"turns": ["user: a"], "out": 2}),
        ),
        (
            json!({"task_id": "t", "prompt": "a", "canonical_solution": "b", "test": "c", "size": 1}),
            json!({"turns": ["user: a"], "out": 1}),
        ),
        (json!({"question_id": 1, "turns": ["a", "b"]}), json!({"turns": ["user: a"]})),
        (
            json!({"session_id": "s", "turns": [{"text": "a"}, {"text": "b", "delay": 5}]}),
            json!({"turns": ["user: a"]}),
        ),
        (
            json!({"texts": ["a", "b"], "output_length": 4, "extra": {"own": 1}}),
            json!({"turns": ["user: a\nb"], "out": 4, "own": 1}),
        ),
        (
            json!({"data": [{"payload": [{"model": "m", "messages": [user], "seed": 1}]}]}),
            json!({"messages": [user], "seed": 1}),
        ),
        (
            json!({"prefix": "s", "text": "a", "prompt_tokens_count": 3, "output_tokens_count": 4}),
            json!({"turns": ["system: s", "user: a"], "in": 3, "out": 4}),
        ),
        (json!({"prompt": [5, 6], "temperature": 0}), json!({"prompt": [5, 6], "temperature": 0})),
        (json!({"ContextTokens": 7, "GeneratedTokens": 0}), json!({"in": 7, "out": 1})),
    ] {
        let entries = read("dataset: f", row.to_string()).unwrap().entries;
        assert_eq!(Vec::from_iter(entries.iter().map(request)), [expected], "{row}");
    }
    let table = "messages,Temperature,seed,Max Tokens,label\n\"[{\"\"role\"\": \"\"user\"\", \"\"content\"\": \"\"u\"\"}]\",0.5,,7.0,x";
    let entries = read("dataset: f.csv", table).unwrap().entries;
    assert_eq!(
        request(&entries[0]),
        json!({"messages": [user], "temperature": 0.5, "max_tokens": 7})
    );
}

#[test]
fn columns_settle_what_names_do_not() {
    let row = r#"{"prompt": "a", "Frage": "b", "doc": "c", "usage": {"out": 5}, "messages": []}"#;
    let columns = "columns: {prompt: frage, context: doc, outputTokens: usage.out}";
    let entries = read(&format!("dataset: f, {columns}"), row).unwrap().entries;
    assert_eq!(request(&entries[0]), json!({"turns": ["user: c\n\nb"], "out": 5}));

    let table = "input,output\n310,9\n";
    assert_refused("dataset: f", table, &["f:2: `input` is \"310\"", "columns.inputTokens"]);
    let read = read("dataset: f, columns: {inputTokens: input, outputTokens: output}", table);
    assert_eq!(request(&read.unwrap().entries[0]), json!({"in": 310, "out": 9}));
    for field in ["prompt", "answer"] {
        let workload = format!("dataset: f, columns: {{{field}: typo}}");
        assert_refused(&workload, r#"{"text": "a"}"#, &["no column `typo`", field, "are `text`"]);
    }
}

#[test]
fn a_bad_file_is_refused_with_the_place_and_the_cause() {
    let cut = &gzipped(b"\"a\"\n\"b\"\n")[..14];
    for (workload, bytes, expected) in [
        ("dataset: f", &b"\n\"a\"\n\n{\"prompt\": \n"[..], "f:4: EOF while parsing"),
        (
            "dataset: f",
            b"\"a\"\n{\"x\": 1, \"y\": 2}",
            "f:2: found no prompt and no prompt length among the columns `x`, `y`; name their column in workload.columns.prompt",
        ),
        ("dataset: f", b"\"a\"\n\"caf\xe9\"", "f:2: the text is not valid UTF-8"),
        ("dataset: f", b"prompt\ncaf\xe9", "f:2: the text is not valid UTF-8"),
        ("dataset: f", b"[\n\"a\",\n7]", "f:3: expected an object"),
        (
            "dataset: f",
            br#"{"prompt": "a", "files": {"f": "/no/such.png"}}"#,
            "f:1: cannot read /no/such.png",
        ),
        ("dataset: f", br#"{"prompt": "a", "files": {"f": "f"}}"#, "f:1: `files` needs"),
        (
            "dataset: f",
            br#"{"conversations": [{"from": "Customer", "value": "a"}]}"#,
            "in place of `Customer`",
        ),
        ("dataset: f", br#"{"prompt": " "}"#, "f:1: `prompt` is empty"),
        ("dataset: f", b"\n", "f: the file has no prompts"),
        ("dataset: f", b"Hello\nthere", "with .txt for one prompt on each line"),
        ("dataset: f", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("dataset: f", b"PAR1 cut short", "f: cannot read it as Parquet"),
        ("dataset: f", cut, "the gzip data is damaged"),
        ("dataset: f", b"prompt\na\nb, c", "f:3: the row has 2 cell(s), but the header has 1"),
        ("dataset: f", b"prompt\n\"a\nb\nc\n", "f:2: a cell's opening quote is never closed"),
        ("dataset: f", b"isl;osl\n2.000;1", "f:2: `isl` is \"2.000\", but should be a whole"),
        ("dataset: f", b"isl\r\n1\r\n\r\n\"x\r\ny\"\r\n2", "f:4: `isl` is"),
        ("dataset: f", b"prompt,max_tokens\na,many", "f:2: `max_tokens` is \"many\""),
        ("dataset: f.jsonl", b"// note\n\"a\"", "f.jsonl:1: expected value at `// note`"),
        ("dataset: f", b"isl,osl\n,1", "f:2: `isl` is empty"),
        (
            "trace: f",
            b"{\"timestamp\": 1}\n{\"prompt\": \"a\"}",
            "f:2: a trace needs a `timestamp`",
        ),
        ("trace: f", br#"{"timestamp": 1, "len": 5}"#, "among the columns `len`"),
        ("trace: f", b"time,isl\n01/02/2024 10:00,5", "a date and time such as"),
        (
            "trace: f",
            b"time,isl\n2024-01-02 10:00,5\n7,5",
            "f:3: `time` is \"7\", but should be a date",
        ),
        ("trace: f", b"timestamp\n0\n1767225600000", "span more than 1000 days"),
    ] {
        assert_refused(workload, bytes, &[expected]);
    }
}

#[test]
fn a_row_past_the_limit_is_refused_before_its_end_is_read() {
    // Neither the row nor the gzip stream has an end.
    let row = gzipped(&vec![b'a'; 1 << 20]).repeat(17);
    for (name, start) in
        [("f", "{\"prompt\": \""), ("f", "[\""), ("f.csv", "prompt\n"), ("f.txt", "")]
    {
        let bytes = [&gzipped(start.as_bytes()), &row, &b"damaged"[..]].concat();
        assert_refused(&format!("dataset: {name}"), bytes, &["a row may have at most 16 MiB"]);
    }
}

#[test]
fn a_conversation_is_one_request_for_each_turn_of_the_user() {
    let turns = ["gpt", "human", "gpt", " USER", "human", "gpt"]
        .map(|from| json!({"from": from, "value": "12345678"}));
    let rows = json!([{"conversations": []}, {"conversations": turns}]);
    let entries = read("dataset: f", rows.to_string()).unwrap().entries;
    let [entry @ DatasetEntry { content: Content::Conversation(turns), .. }] = &entries[..] else {
        panic!()
    };
    assert_eq!((entry.turns(), up_to(turns, 0).len(), up_to(turns, 1).len()), (2, 1, 4));
    assert_eq!(entry.recorded_reply_tokens(1), Some(2));
}

#[test]
fn turns_without_answers_leave_room_for_the_servers_replies() {
    let row = json!({"turns": [{"text": "a"}, {"text": "b", "output_length": 7}]});
    let entry = read("dataset: f", row.to_string()).unwrap().entries.remove(0);
    let Content::Conversation(turns) = &entry.content else { panic!() };
    assert_eq!(Vec::from_iter(turns.iter().map(|turn| turn.text.as_str())), ["a", "", "b"]);
    assert_eq!((entry.turns(), entry.recorded_reply_tokens(0)), (2, None));
    assert_eq!([0, 1].map(|turn| entry.output_tokens(turn)), [None, Some(7)]);
}

#[test]
fn a_traces_times_are_in_the_unit_that_it_shows_or_it_is_refused() {
    let span = |options: &str, header: &str, times: [&str; 2]| {
        let cells = ",5".repeat(header.matches(',').count());
        let table = format!("{header}\n{}{cells}\n{}{cells}\n", times[1], times[0]);
        read(&format!("trace: f.csv, {options}"), table).map(|trace| trace.entries[1].at)
    };
    let mooncake = "timestamp,input_length";
    for (options, header, times) in [
        ("", mooncake, ["1000", "3000"]),
        ("", "timestamp", ["0", "2000"]),
        ("", "timestamp,inputTokens", ["0.5", "2000.5"]),
        ("", "Timestamp,Model,Request tokens,Response tokens", ["5", "7"]),
        ("", "timestamp,chat_id,parent_chat_id,input_length", ["0.25", "2.25"]),
        (
            "",
            "TIMESTAMP,ContextTokens",
            ["2026-01-01 12:00:00.2500000", "2026-01-01T13:00:02.25+01:00"],
        ),
        ("", "created_at,isl", ["2026/01/01 12:00:00 UTC", "2026-01-01 13:00:02 +0100"]),
        ("", "ts,isl", ["1767225600.5", "1767225602.5"]),
        ("", "ts,isl", ["1767225600000", "1767225602000"]),
        ("", "ts,isl", ["1767225600000000000", "1767225602000000000"]),
        ("", "Time (s),isl", ["1", "3"]),
        ("", "arrivalTimeUs,isl", ["0", "2000000"]),
        ("traceTimeUnit: s", mooncake, ["0.5", "2.5"]),
        ("traceTimeUnit: ms, columns: {timestamp: when}", "when,isl", ["0", "2000"]),
    ] {
        assert_eq!(span(options, header, times), Ok(2.0), "{header} {times:?}");
    }
    for (header, times) in [
        (mooncake, ["0", "2.5"]),
        (mooncake, ["0.0", "2.0"]),
        ("timestamp,prompt_tokens", ["0", "2000"]),
        ("time,input_length", ["0", "2000"]),
    ] {
        let error = span("", header, times).unwrap_err();
        assert!(
            error.contains("set workload.traceTimeUnit") && error.contains("columns are `"),
            "{error}"
        );
    }
    let seconds = String::from_iter((0..50).map(|row| format!("{},5\n", row / 5)));
    assert_refused("trace: f", format!("{mooncake}\n{seconds}"), &["from 0 to 9", "seconds"]);
}

#[test]
fn aiperfs_delays_count_from_the_previous_request_of_their_session() {
    let rows = json!([
        {"session_id": "a", "timestamp": 1000, "input_length": 5},
        {"session_id": "b", "turns": [{"text": "a", "timestamp": 1500}, {"text": "b"}]},
        {"session_id": "a", "delay": 2000.5, "input_length": 5},
    ]);
    let entries = read("trace: f", rows.to_string()).unwrap().entries;
    assert_eq!(Vec::from_iter(entries.iter().map(|entry| entry.at)), [0.0, 0.5, 2.0005]);
    assert_refused("trace: f, traceTimeUnit: s", rows.to_string(), &["`delay` is in milliseconds"]);
}

#[test]
fn messages_become_one_text_for_an_api_without_them() {
    let messages = ["system", "user"].map(|role| json!({"role": role, "content": role}));
    for row in [json!({"messages": messages}), json!({"body": {"input": messages}})] {
        let entries = read("dataset: f, api: completions", row.to_string()).unwrap().entries;
        assert_eq!(request(&entries[0]), json!({"turns": ["user: system\nuser"]}));
    }
}

#[test]
fn a_block_is_as_long_as_the_lengths_show() {
    let blocks = |options: &str, rows: &[(u32, &str)]| {
        let rows = rows.iter().map(|(tokens, ids)| format!("0,{tokens},\"{ids}\"\n"));
        let table = format!("timestamp,input_length,hash_ids\n{}", String::from_iter(rows));
        let trace = read(&format!("trace: f, {options}"), table)?;
        let repeated = trace.entries.iter().map(|entry| entry.blocks.repeated_tokens);
        Ok::<_, String>((trace.block_tokens, Vec::from_iter(repeated)))
    };
    let rows = [(1300, "[0, 1, 2]"), (1400, "[0 1 3]"), (600, "[4, 1]"), (1200, "[0, 1, 2]")];
    assert_eq!(blocks("", &rows), Ok((512, vec![0, 1024, 0, 1200])));
    assert_eq!(blocks("", &[(30, "['a', 'b']"), (33, "['a', 'c', 'd']")]), Ok((16, vec![0, 16])));
    let rows = [(700, "[1, 2, 3, 4, 5, 6, 7]"), (100, "[1]")];
    assert!(blocks("", &rows).unwrap_err().contains("set workload.traceBlockTokens"));
    assert_eq!(blocks("traceBlockTokens: 100", &rows), Ok((100, vec![0, 100])));
}

#[test]
fn a_summary_has_the_files_lengths_rates_and_repeats() {
    // One request a second, and ten more at 50 s. Each shares its first block with the others.
    let row = |(nth, second): (u32, u32)| {
        let ids = [0, nth + 1];
        json!({"timestamp": 1000 * second, "input_length": 1024, "output_length": nth + 1, "hash_ids": ids, "tenant": 1})
    };
    let rows = Value::from_iter((0..).zip((0..=100).chain([50; 9])).map(row));
    let summary = summarize(&shape("trace: f"), &read("trace: f", rows.to_string()).unwrap());
    assert_eq!(summary.headline, "JSON in Mooncake form, 110 row(s)");
    assert_eq!(summary.details.last().unwrap(), "not used: `tenant`");
    let replies = Lengths { p50: 55, p90: 99, p99: 109, max: 110, estimated: false };
    assert_eq!(summary.reply_tokens, Some(replies));
    let arrivals = Arrivals {
        span_seconds: 100.0,
        mean_rate: 1.09,
        peak_rate: 1.9,
        peak_window_seconds: 10.0,
    };
    assert_eq!(summary.arrivals, Some(arrivals));
    assert!((summary.repeated_prefix_share.unwrap() - 0.495).abs() < 0.002);

    let rows = ["b", "c"].map(|own| json!({"system": "a".repeat(640), "prompt": own.repeat(640)}));
    let summary =
        summarize(&shape("dataset: f"), &read("dataset: f", json!(rows).to_string()).unwrap());
    assert_eq!(
        (summary.prompt_tokens.unwrap().max, summary.repeated_prefix_share),
        (320, Some(0.25))
    );
}

#[test]
fn parquet_is_read_with_each_codec_and_with_lists_and_times() {
    use parquet::{
        basic::Compression,
        data_type::{ByteArrayType, Int64Type},
        file::{properties::WriterProperties, writer::SerializedFileWriter},
    };
    let schema = "message row {
        required int64 timestamp (TIMESTAMP(MICROS,true));
        required group turns (LIST) { repeated group list { required binary element (STRING); } }
    }";
    let schema = std::sync::Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let codecs =
        [Compression::SNAPPY, Compression::ZSTD(<_>::default()), Compression::GZIP(<_>::default())];
    for codec in codecs {
        let (mut bytes, options) = (Vec::new(), WriterProperties::builder().set_compression(codec));
        let mut file =
            SerializedFileWriter::new(&mut bytes, schema.clone(), options.build().into()).unwrap();
        let mut group = file.next_row_group().unwrap();
        let mut times = group.next_column().unwrap().unwrap();
        times.typed::<Int64Type>().write_batch(&[2_500_000, 1_000_000], None, None).unwrap();
        times.close().unwrap();
        let mut turns = group.next_column().unwrap().unwrap();
        let texts = ["late", "later", "early"].map(Into::into);
        turns
            .typed::<ByteArrayType>()
            .write_batch(&texts, Some(&[1, 1, 1]), Some(&[0, 1, 0]))
            .unwrap();
        turns.close().unwrap();
        group.close().unwrap();
        file.close().unwrap();
        for bytes in [gzipped(&bytes), bytes] {
            let entries = read("trace: f", bytes).unwrap().entries;
            let read = Vec::from_iter(entries.iter().map(|entry| (entry.at, request(entry))));
            assert_eq!(
                read,
                [(0.0, json!({"turns": ["user: early"]})), (1.5, json!({"turns": ["user: late"]}))]
            );
        }
    }
}
