//! Reading sweep files.

use std::fs;

use crate::support::{machine::Machine, *};

fn plan(bytes: &[u8]) -> (Option<i32>, String) {
    let machine = Machine::new();
    fs::write(machine.path("s.yaml"), bytes).unwrap();
    let output = machine.gpusweep().args(["plan", "s.yaml"]).output().unwrap();
    (output.status.code(), text(&output.stdout) + &text(&output.stderr))
}

#[test]
fn every_example_plans() {
    let examples: Vec<_> =
        fs::read_dir(repository("manifests/examples")).unwrap().flatten().collect();
    assert!(examples.len() >= 5);
    for example in examples {
        assert_mentions(
            &succeed(Machine::new().gpusweep().arg("plan").arg(example.path())),
            &["TRIAL", "--port 30010"],
        );
    }
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let clean = fs::read_to_string(repository("manifests/examples/simulated.yaml")).unwrap();
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let from_kubectl = clean.replace(
        "metadata:",
        "status: {phase: Running, more: 1}\nmetadata:\n  uid: abc\n  generation: 3",
    );
    let anchored = clean.replace("inputTokens: 256", "<<: &shared {inputTokens: 256}");
    let listed = format!("apiVersion: v1\nkind: List\nitems:\n- {}", clean.replace('\n', "\n  "));
    let expected = plan(clean.as_bytes());
    assert_eq!(expected.0, Some(0));
    for bytes in [
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        format!("---\nkind: Namespace\n---\n{clean}---\n").into_bytes(),
        yaml(&clean).to_string().into_bytes(),
        from_kubectl.into_bytes(),
        anchored.into_bytes(),
        listed.into_bytes(),
        format!("{:#}", yaml(&clean)).replace("  ", "\t").into_bytes(),
        utf16,
    ] {
        assert_eq!(plan(&bytes), expected, "{}", text(&bytes));
    }
}

#[test]
fn json_may_escape_any_character() {
    let json =
        sweep("{variants: [{name: NAME}]}").to_string().replace("NAME", r"\ud83d\ude80 \\ud83d");
    assert_mentions(&plan(json.as_bytes()).1, &["🚀 \\ud83d/tp1x2"]);
}

#[test]
fn a_bad_file_is_named_by_line_and_field_before_anything_starts() {
    let clean = fs::read_to_string(repository("manifests/examples/simulated.yaml")).unwrap();
    let bad = clean.replace("outputTokens", "outputToken");
    assert_eq!(plan(bad.as_bytes()), (Some(2), "error: s.yaml:12: spec.workload.outputToken: unknown field; did you mean `outputTokens`?\n".into()));

    let machine = Machine::new();
    assert_eq!(machine.run(&yaml(&bad)).code, Some(2));
    assert!(!machine.path("out").exists());
}

#[test]
fn a_mistake_is_named_by_its_cause() {
    let clean = fs::read_to_string(repository("manifests/examples/simulated.yaml")).unwrap();
    let listed = format!("kind: List\nitems:\n- {}", clean.replace('\n', "\n  "));
    let server = |line: &str| clean.replace("  workload:", &format!("    {line}\n  workload:"));
    for (file, error) in [
        (format!("```yaml\n{clean}```\n"), "s.yaml:1: remove the ``` lines"),
        (clean.replace("  gpus", "\tgpus"), "s.yaml:7: YAML is indented with spaces"),
        (clean.replace("gpus: ", "gpus:\u{a0}"), "s.yaml:7: this line has a no-break space"),
        (clean.replace("[4, 64]", "[4, 64"), "not valid YAML"),
        (clean.replace("  gpus: 4", "  gpus: 4\n  gpus: 8"), "duplicate entry with key \"gpus\""),
        (
            clean.replace("InferenceSweep", "inferencesweep"),
            "s.yaml:3: kind: found \"inferencesweep\"",
        ),
        ("# nothing yet\n".into(), "the file is empty"),
        (format!("{clean}---\n{clean}"), "s.yaml:17: this is a second sweep"),
        (
            listed.replace("gpus: 4", "gpus: '4'"),
            "s.yaml:9: spec.gpus: found \"4\"; expected a number without quotes",
        ),
        (
            clean.replace("  name:", "  namspace: a\n  name:"),
            "s.yaml:5: metadata.namspace: unknown field; did you mean `namespace`?",
        ),
        (
            clean.replace("256", "{mean: 9, stdev: 1}"),
            "s.yaml:11: spec.workload.inputTokens.stdev: unknown field; did you mean `stddev`?",
        ),
        (
            server("podTemplate: {spec: {containers: [{name: server, volumeMount: []}]}}"),
            "volumeMount: unknown field; did you mean `volumeMounts`?",
        ),
        (
            server("health: {timeout: 1 hour}"),
            "s.yaml:10: spec.server.health.timeout: write `1 hour` as `1h`",
        ),
        (server("health: {timeout: soon}"), "`soon` is not a duration"),
    ] {
        let (code, output) = plan(file.as_bytes());
        assert_eq!(code, Some(2), "{file}");
        assert_mentions(&output, &[error]);
    }
}

#[test]
fn files_past_a_limit_are_refused_by_that_limit() {
    let nested: String = (1..30)
        .map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1))
        .collect();
    // Few aliases, each of much: 40 GB when written out.
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(400_000), "*a,".repeat(100_000));
    let axis = |flag: &str| format!("{{flag: {flag}, values: {:?}}}", Vec::from_iter(0..1000));
    let crossed =
        sweep(&format!("{{matrix: [{}, {}, {}]}}", axis("--a"), axis("--b"), axis("--c")));
    let repeated = sweep("{repeats: 5001, layouts: [{tp: 1}, {tp: 2}]}");
    for (bytes, error) in [
        (format!("a0: &a0 x\n{nested}").into_bytes(), "with its aliases written out"),
        (
            wide.into_bytes(),
            "s.yaml:2: with its aliases written out, the file is larger than 1 MiB",
        ),
        (b"- ".repeat(5000), "nested more than 64 deep"),
        (vec![b'['; 5000], "s.yaml:1: "),
        (vec![b' '; 2 << 20], "larger than 1 MiB"),
        (vec![0xff, 0x00, 0x80], "not UTF-8"),
        (
            crossed.to_string().into_bytes(),
            "cross to 1000000000 candidates; the limit is 10000 trials",
        ),
        (repeated.to_string().into_bytes(), "10002 trials; the limit is 10000"),
    ] {
        let (code, output) = plan(&bytes);
        assert_eq!(code, Some(2), "{output}");
        assert_mentions(&output, &[error]);
    }
}

#[test]
fn one_machine_refuses_what_it_cannot_honour() {
    for (changes, error) in [
        (
            "{variants: [{name: old, image: 'e:1'}, {name: new, image: 'e:2'}]}",
            "spec.variants[1]: differs from variant old only in",
        ),
        (
            "{server: {env: [{name: NOT_EXPORTED, valueFrom: {secretKeyRef: {name: s, key: k}}}]}}",
            "export NOT_EXPORTED",
        ),
        ("{gpus: 4096, resource: cpu, layouts: [{tp: 4096}]}", "spec.gpus is 4096"),
    ] {
        let run = Machine::new().run(&sweep(changes));
        assert_eq!(run.code, Some(2));
        assert_mentions(&run.output, &[error]);
    }
}
