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
    let expected = plan(clean.as_bytes());
    assert_eq!(expected.0, Some(0));
    for bytes in [
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        format!("---\nkind: Namespace\n---\n{clean}---\n").into_bytes(),
        yaml(&clean).to_string().into_bytes(),
        from_kubectl.into_bytes(),
        anchored.into_bytes(),
        utf16,
    ] {
        assert_eq!(plan(&bytes), expected, "{}", text(&bytes));
    }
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
fn hostile_files_are_refused_and_do_not_crash() {
    let bomb: String = (1..30)
        .map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1))
        .collect();
    for bytes in [
        format!("a0: &a0 x\n{bomb}").into_bytes(),
        vec![b'['; 5000],
        vec![b' '; 2 << 20],
        vec![0xff, 0x00, 0x80],
        Vec::new(),
    ] {
        let (code, output) = plan(&bytes);
        assert!(code == Some(2) && output.starts_with("error: s.yaml: "), "{output}");
    }
}

#[test]
fn one_machine_refuses_what_it_cannot_honour() {
    for (changes, complaint) in [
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
        assert_mentions(&run.output, &[complaint]);
    }
}
