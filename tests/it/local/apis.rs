//! The client's APIs, keys and connections, through `gpusweep bench`.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    process::Command,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::json;
use tokio_rustls::rustls::{
    self,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use crate::support::{machine::Machine, served::*, *};

#[test]
fn bench_prints_one_point_for_people_or_as_json() {
    let served = Served::simulated("");
    let flags = "--api chat --model m --concurrency 4 --requests 20 --input-tokens 10 --output-tokens 5 --records records";
    let point = served.bench(flags);
    assert_eq!(
        [&point["load"], &point["requests"]],
        [&json!({"concurrency": 4}), &json!({"ok": 20, "failed": 0})]
    );
    assert_eq!(
        [&point["inputTokens"], &point["outputTokens"], &point["simulated"]],
        [&json!(200), &json!(100), &json!(true)]
    );
    assert!(number(&point["steady"]["durationSeconds"]) < number(&point["durationSeconds"]));

    let records = json_lines(&served.machine.read("records"));
    let mean = items(&records).iter().map(|record| number(&record["ttftMs"])).sum::<f64>() / 20.0;
    assert!(
        items(&records).len() == 20
            && (mean / number(&point["ttftMs"]["mean"]) - 1.0).abs() < 0.001,
        "{records}"
    );
    let slowest =
        items(&records).iter().map(|record| number(&record["latencyMs"])).fold(0.0, f64::max);
    assert!((slowest / number(&point["latencyMs"]["p99"]) - 1.0).abs() < 0.01);
    assert_mentions(
        &succeed(&mut served.bench_command(flags)),
        &["concurrency 4:", "tokens/s (simulated)", "TTFT", "p99 is only the slowest"],
    );
}

#[test]
fn bench_names_the_flag_at_fault() {
    let served = Served::simulated("");
    for (flags, error) in [
        ("--concurrency 0", "--concurrency: found 0"),
        ("--duration soon", "--duration: `soon` is not a duration"),
        (r#"--input-tokens {"min":9}"#, "--input-tokens: a uniform distribution takes min and max"),
        ("--slo ttfb=1s", "--slo: unknown field; did you mean `ttft`?"),
        ("--dataset absent", "cannot read absent"),
        ("--api-key-env NOT_EXPORTED", "NOT_EXPORTED"),
    ] {
        let (code, output) = served.refused(flags);
        assert_eq!(code, Some(2), "{output}");
        assert_mentions(&output, &[error]);
    }
    assert_eq!(served.requests(), json!([]));
}

#[test]
fn headers_and_the_key_are_sent_and_the_key_is_never_shown() {
    let served = Served::simulated("--api-key right-key");
    let flags = "--requests 1 --output-tokens 1 --api-key-env KEY --header X-Team:~a~b --json";
    assert_eq!(
        point_of(served.bench_command(flags).env("KEY", "right-key\n"))["requests"]["ok"],
        1
    );
    assert_eq!(served.requests()[0]["headers"]["x-team"], "a b");

    let refused = served.bench_command(flags).env("KEY", "wrong-key").output().unwrap();
    assert_eq!(refused.status.code(), Some(1));
    assert_mentions(&text(&refused.stderr), &["HTTP 401", "incorrect API key: [secret]"]);
}

#[test]
fn video_has_its_queueing_generation_and_download_apart_in_both_dialects() {
    for (flags, sent) in [
        ("", json!({"prompt": "A kite", "extra": {"task": "fl2va"}, "model": "simulated"})),
        (
            "--dialect multipart --file input_reference=frame.png",
            json!({"prompt": "A kite", "extra": r#"{"task":"fl2va"}"#, "model": "simulated", "input_reference": {"name": "frame.png", "type": "image/png", "bytes": 6}}),
        ),
    ] {
        let served = Served::simulated("--video-time 600ms");
        served.write("frame.png", b"\x89PNG\r\n");
        let body = r#"{"prompt":"A~kite","extra":{"task":"fl2va"}}"#;
        let point = served.bench(&format!("--api video --concurrency 3 --requests 3 --warmup-requests 0 --poll-interval 20ms --body {body} {flags}"));
        assert_eq!(each(&served.requests(), "/body"), json!([sent, sent, sent]));
        // The last of three waits for the other two.
        let (queue, generation) =
            (number(&point["queueMs"]["p99"]), number(&point["generationMs"]["p50"]));
        assert!(
            queue > 900.0
                && (300.0..queue).contains(&generation)
                && number(&point["downloadMs"]["mean"]) > 0.0,
            "{point}"
        );
    }
}

#[test]
fn images_are_generated_or_edited_and_an_empty_one_is_a_failure() {
    let served = Served::simulated("--video-time 100ms --fault error-every=3");
    served.write("cat.jpg", "cat");
    let point = served.bench("--api images --requests 3 --warmup-requests 0");
    assert_eq!(
        (&point["requests"]["failedByKind"], &point["outputTokens"]),
        (&json!({"truncated": 1}), &json!(null))
    );
    served.bench("--api images --requests 1 --warmup-requests 0 --file image=cat.jpg");
    let requests = served.requests();
    assert_eq!(
        [&requests[0]["route"], &requests[0]["body"]["response_format"]],
        ["/v1/images/generations", "b64_json"]
    );
    assert_eq!(
        [&requests[3]["route"], &requests[3]["body"]["image"]["type"]],
        ["/v1/images/edits", "image/jpeg"]
    );
}

#[test]
fn a_url_may_be_a_whole_route_with_a_query() {
    const ROUTE: &str = "/openai/deployments/large/chat/completions?api-version=2026-01-01";
    let mut served = Served::scripted(|call| match call.target.as_str() {
        ROUTE => call.answer(call.prompt_words(), call.limit()),
        _ => call.whole("404 Not Found", ""),
    });
    served.url += ROUTE;
    assert_eq!(served.bench("--model m --requests 2")["requests"], json!({"ok": 2, "failed": 0}));
}

#[test]
fn a_redirect_is_followed_within_the_server_and_else_named() {
    let redirecting = |head: &'static str| {
        Served::scripted(move |call| match call.target.as_str() {
            "/Moved" => call.answer(call.prompt_words(), call.limit()),
            _ => call.whole(head, "moved"),
        })
    };
    let point = redirecting("307 Redirect\r\nlocation: /Moved").bench("--model m --requests 2");
    assert_eq!(point["requests"], json!({"ok": 2, "failed": 0}));
    for (head, place) in [
        ("302 Found\r\nlocation: /Moved", "/Moved"),
        ("308 Redirect\r\nlocation: /again", "/again"),
        ("307 Redirect\r\nlocation: https://127.0.0.1/Moved?key=k", "https://127.0.0.1/Moved"),
    ] {
        let (code, output) = redirecting(head).refused("--model m");
        assert_eq!(code, Some(1));
        assert_mentions(&output, &[&format!("redirects to {place},")]);
    }
}

/// Answers one request with `reply`, as if it would keep the connection. Returns the request line.
fn answer_once(stream: impl Read + Write, reply: impl Fn(&str) -> String) -> Option<String> {
    let mut stream = BufReader::new(stream);
    let head: Vec<String> =
        stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    stream.read_exact(&mut vec![0; length.unwrap_or(0)]).ok()?;
    let body = reply(head.first()?);
    write!(stream.get_mut(), "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len())
        .ok()?;
    head.into_iter().next()
}

fn any_api(request: &str) -> String {
    match request.split(' ').nth(1).unwrap() {
        "/v1/videos" => r#"{"id": "j", "status": "queued"}"#,
        "/v1/videos/j" => r#"{"id": "j", "status": "completed"}"#,
        "/v1/videos/j/content" => "\0\0\0\x09mdat!\0\0\0\x08moov",
        _ => "data: {\"choices\": [{\"text\": \"a\", \"finish_reason\": \"length\"}]}\n\n",
    }
    .into()
}

#[test]
fn a_server_that_closes_kept_connections_causes_no_failure_and_no_second_job() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let served = Served {
        machine: Machine::new(),
        url: format!("http://{}/v1/", listener.local_addr().unwrap()),
    };
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    std::thread::spawn(move || {
        for (stream, log) in listener.incoming().flatten().zip(std::iter::repeat(log)) {
            std::thread::spawn(move || {
                let request = answer_once(&stream, any_api);
                log.lock().unwrap().extend(request);
                // The worst moment to close: as the next request arrives.
                stream
                    .set_read_timeout(Some(Duration::from_secs(5)))
                    .and_then(|()| stream.peek(&mut [0]))
            });
        }
    });
    for api in ["completions", "video --poll-interval 10ms"] {
        assert_eq!(
            served.bench(&format!("--api {api} --model m --requests 5 --warmup-requests 0"))["requests"],
            json!({"ok": 5, "failed": 0})
        );
    }
    assert_eq!(
        seen.lock().unwrap().iter().filter(|line| line.starts_with("POST /v1/videos")).count(),
        5
    );
}

#[test]
fn a_dropped_request_is_a_failure_and_a_body_left_open_after_done_is_not() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let served = Served {
        machine: Machine::new(),
        url: format!("http://{}", listener.local_addr().unwrap()),
    };
    std::thread::spawn(move || {
        let (mut held, mut posts) = (Vec::new(), 0);
        for mut stream in listener.incoming().flatten() {
            let mut request = [0; 4096];
            let length = stream.read(&mut request).unwrap_or(0);
            if !request[..length].starts_with(b"POST /v1/completions") {
                continue;
            }
            posts += 1;
            if posts == 1 {
                std::thread::sleep(Duration::from_millis(300));
            } else {
                write!(
                    stream,
                    "HTTP/1.1 200 OK\r\n\r\n{}data: [DONE]\n\n",
                    any_api("POST /v1/completions")
                )
                .unwrap();
                held.push(stream);
            }
        }
    });
    let point = served.bench("--api completions --model m --requests 3 --input-tokens 1 --warmup-requests 0 --timeout 20s");
    assert_eq!(point["requests"], json!({"ok": 2, "failed": 1, "failedByKind": {"connection": 1}}));
}

#[test]
fn https_is_verified_against_the_systems_certificates() {
    let machine = Machine::new();
    let openssl = |rest: &str| {
        succeed(
            Command::new("openssl")
                .current_dir(machine.path(""))
                .args(format!("req -x509 -newkey rsa:2048 -nodes {rest}").split(' ')),
        )
    };
    openssl("-keyout ca.key -out ca.crt -subj /CN=ca");
    openssl(
        "-keyout own.key -out own.crt -subj /CN=own -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
    );
    let (chain, key) = (
        vec![CertificateDer::from_pem_file(machine.path("own.crt")).unwrap()],
        PrivateKeyDer::from_pem_file(machine.path("own.key")).unwrap(),
    );
    let config = Arc::new(
        rustls::ServerConfig::builder_with_provider(Arc::new(
            rustls::crypto::aws_lc_rs::default_provider(),
        ))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let served = Served { machine, url: format!("https://{}", listener.local_addr().unwrap()) };
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            answer_once(
                rustls::StreamOwned::new(
                    rustls::ServerConnection::new(config.clone()).unwrap(),
                    stream,
                ),
                any_api,
            );
        }
    });
    let flags = "--api completions --model m --requests 2";
    assert_eq!(
        point_of(served.bench_command(flags).arg("--json").env("SSL_CERT_FILE", "ca.crt"))["requests"]
            ["ok"],
        2
    );
    assert_mentions(&served.refused(flags).1, &["certificate"]);
}
