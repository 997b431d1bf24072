//! A `/v1/completions` server that does as little as possible and records what it really did.
//!
//! `reference_server PORT FIRST_MS STEP_MS` sends the first token that long after it has read a
//! request, and then one each step, in vLLM's format. `GET /truth` returns its own times to the
//! first token and the most streams that were open together, and starts them afresh. It shares no
//! code with gpusweep, so it favours neither client.

use std::{cell::RefCell, io, rc::Rc, time::Duration};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpSocket, TcpStream},
    time::{Instant, sleep_until},
};

#[derive(Default)]
struct Truth {
    ttft_ms: Vec<f64>,
    open: u32,
    peak_open: u32,
    tokens: u64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let numbers: Vec<u64> =
        std::env::args().skip(1).map(|number| number.parse().unwrap()).collect();
    let [port, first, step] = numbers[..] else {
        panic!("usage: reference_server PORT FIRST_MS STEP_MS")
    };
    let maximum = rustix::process::getrlimit(rustix::process::Resource::Nofile).maximum;
    rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit { current: maximum, maximum },
    )?;
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(([127, 0, 0, 1], port as u16).into())?;
    let (listener, truth) = (socket.listen(65535)?, Rc::<RefCell<Truth>>::default());
    let accepting = async {
        loop {
            let (stream, _) = listener.accept().await?;
            stream.set_nodelay(true)?;
            tokio::task::spawn_local(serve(
                stream,
                truth.clone(),
                Duration::from_millis(first),
                Duration::from_millis(step),
            ));
        }
    };
    tokio::task::LocalSet::new().run_until(accepting).await
}

fn chunk(text: &str) -> String {
    format!("{:x}\r\n{text}\r\n", text.len())
}

fn event(rest: &str) -> String {
    format!(
        "data: {{\"id\":\"cmpl-9e00c4e46af093da\",\"object\":\"text_completion\",\"created\":1798200296,\"model\":\"m\",{rest}}}\n\n"
    )
}

fn token(finish_reason: &str) -> String {
    event(&format!(
        r#""choices":[{{"index":0,"text":" word","logprobs":null,"finish_reason":{finish_reason},"stop_reason":null,"prompt_token_ids":null,"token_ids":null}}]"#
    ))
}

async fn serve(
    stream: TcpStream,
    truth: Rc<RefCell<Truth>>,
    first: Duration,
    step: Duration,
) -> io::Result<()> {
    let mut stream = BufReader::with_capacity(2048, stream);
    let middle = chunk(&token("null"));
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut head).await? == 0 {
                return Ok(());
            }
        }
        let length = head
            .to_lowercase()
            .lines()
            .find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        stream.read_exact(&mut body).await?;
        let received = Instant::now();

        let document = match head.split(' ').nth(1).unwrap_or_default() {
            "/v1/completions" => None,
            "/v1/models" => Some(("200 OK", json!({"data": [{"id": "m", "root": "m"}]}))),
            "/truth" => {
                let Truth { ttft_ms, peak_open, tokens, .. } = truth.take();
                Some((
                    "200 OK",
                    json!({"ttftMs": ttft_ms, "peakOpen": peak_open, "tokens": tokens}),
                ))
            }
            _ => Some(("404 Not Found", json!({}))),
        };
        if let Some((status, document)) =
            document.map(|(status, document)| (status, document.to_string()))
        {
            let reply = format!(
                "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{document}",
                document.len()
            );
            stream.write_all(reply.as_bytes()).await?;
            continue;
        }

        let request: Value = serde_json::from_slice(&body)?;
        let tokens = request["max_tokens"].as_u64().unwrap_or(16) as u32;
        let prompt = request["prompt"]
            .as_array()
            .map(Vec::len)
            .or(request["prompt"].as_str().map(|text| text.split_whitespace().count()));
        let usage = json!({"prompt_tokens": prompt, "completion_tokens": tokens});
        truth.replace_with(|old| Truth {
            open: old.open + 1,
            peak_open: old.peak_open.max(old.open + 1),
            ..std::mem::take(old)
        });
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n").await?;
        for index in 0..tokens {
            sleep_until(received + first + step * index).await;
            if index == 0 {
                truth.borrow_mut().ttft_ms.push(received.elapsed().as_secs_f64() * 1e3);
            }
            if index + 1 < tokens {
                stream.write_all(middle.as_bytes()).await?;
            }
        }
        truth.replace_with(|old| Truth {
            open: old.open.saturating_sub(1),
            tokens: old.tokens + u64::from(tokens),
            ..std::mem::take(old)
        });
        let ending = token("\"length\"")
            + &event(&format!(r#""choices":[],"usage":{usage}"#))
            + "data: [DONE]\n\n";
        stream.write_all((chunk(&ending) + &chunk("")).as_bytes()).await?;
    }
}
