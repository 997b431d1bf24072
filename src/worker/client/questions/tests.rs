use super::*;
use crate::api::spec::{Matching, QualityCheck};

fn read(files: &[(&str, &str)], check: &str) -> Result<Sample, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let check: QualityCheck = serde_yaml::from_str(&format!("{{{check}}}")).unwrap();
    let path =
        if let [(name, _)] = files { folder.path().join(name) } else { folder.path().into() };
    Sample::read(&path, &check)
}

#[test]
fn the_final_answer_is_found_in_a_reply() {
    use Matching::*;
    let choices = ["red", "green", "a pear", "4"].map(String::from);
    for (matching, answer, right, wrong) in [
        (
            Number,
            "1200",
            &[
                "3 * 400 = $1,200.",
                "#### 1200\nThat took 3 steps.",
                "#### Step 1\nSo 1200.00",
                "The answer is **1200** eggs in 3 days.",
                "**Answer:** 3 x 400 = 1200 in 2 days",
                r"\boxed{1{,}200} for 2",
                "<think>7</think>1200",
                "from 5-1200",
                "2400/2",
            ][..],
            &["1200, or rather 12", "-1200", "12000", "<think>1200", "1200</think>no idea", ""][..],
        ),
        (Number, "-0.5", &["It is -.5.", "−$0.50"], &["0.5", "1/0"]),
        (Exact, "New York", &["new  york.", "**\"New York\"**\n"], &["In New York", "York"]),
        (Exact, "-5", &["-5."], &["5"]),
        (Contains, "no", &["No, it is not.", "I know: no"], &["I know", "not"]),
        (Contains, "東京", &["首都は東京です"], &["京都"]),
        (
            Choice,
            "B",
            &[
                "B",
                "(b)",
                "**B. green**",
                "Green.",
                "A is wrong. The answer is B because C is.",
                "Answer: option B",
                "A leaf is like that, so I pick B here",
                r"\boxed{\text{B}}",
            ],
            &["A", "Either B or C", "B. No, the answer is (C)", "Blue", "E"],
        ),
        (Choice, "A", &["A.", "The answer is A because", "Answer: A\nsince"], &["A pear", "A cat"]),
    ] {
        for (replies, expected) in [(right, true), (wrong, false)] {
            for reply in replies {
                let found = is_right(matching, without_reasoning(reply), answer, &choices);
                assert_eq!(found, expected, "{reply:?}");
            }
        }
    }
}

#[test]
fn gsm8k_is_read_as_published() {
    let row = r#"{"question": "How many?", "answer": "2*600=<<2*600=1200>>1200\n#### 1,200"}"#;
    let sample = read(&[("test.jsonl", row)], "").unwrap();
    let question = &sample.questions[0];
    assert_eq!((question.matching, &*question.answers[0]), (Matching::Number, "1200"));
    assert_eq!(question.prompt(None), "How many?");
}

#[test]
fn mmlu_asks_the_same_in_each_of_its_forms() {
    let hub = r#"{"question": "Is |x|; |y|,\nor z?", "subject": "s", "choices": ["1", "text", "0", "d"], "answer": 1}"#;
    let bare = "\"Is |x|; |y|,\nor z?\",1,text,0,d,B\n";
    let expected = read(&[("a.jsonl", hub)], "").unwrap();
    assert_eq!(
        expected.questions[0].prompt(None),
        "Is |x|; |y|,\nor z?\nA. 1\nB. text\nC. 0\nD. d\n\nAnswer with the letter of the correct choice."
    );
    for files in [
        &[("a_test.csv", bare)][..],
        &[("a.csv", &format!("\u{feff}{}", bare.replace('\n', "\r\n")))],
        &[("a.csv", &format!("Question,A,B,C,D,Answer\n{bare}"))],
        &[("a_test.csv", bare), ("README.txt", "no questions")],
    ] {
        assert_eq!(read(files, "").unwrap().digest, expected.digest, "{files:?}");
    }
}

#[test]
fn the_seed_decides_the_sample() {
    let rows: String = (0..100).map(|n| format!("{n}+0?,{n}\n")).collect();
    let file = [("a.csv", &*format!("ask,gold\n{rows}"))];
    let drawn = |seed: u32| {
        let check = format!("samples: 10, seed: {seed}, columns: {{prompt: ask, answer: gold}}");
        read(&file, &check).unwrap()
    };
    assert_eq!((drawn(1).questions.len(), drawn(1).rows), (10, 100));
    assert!(drawn(1).digest == drawn(1).digest && drawn(1).digest != drawn(2).digest);
}

#[test]
fn a_bad_row_is_named_with_what_to_change() {
    let good = r#"{"prompt": "a", "answer": 1}"#;
    for (name, text, error) in [
        ("a.jsonl", format!("{good}\n{{\"prompt\": \"b\"}}"), "a.jsonl:2: the row has no answer"),
        ("a.jsonl", format!("{good}\n{}", good.replace('1', "\"x\"")), "`x` has no number"),
        ("a.jsonl", r#"{"prompt": "a", "choices": [1], "answer": 1}"#.into(), "is not a choice's"),
        ("a.jsonl", "[1]".into(), "a.jsonl"),
        ("a.jsonl", String::new(), "has no questions"),
        ("a.csv", "ask,gold\na,1".into(), "set quality.columns"),
    ] {
        let found = read(&[(name, &text)], "").err().unwrap();
        assert!(found.contains(error), "{found}");
    }
}
