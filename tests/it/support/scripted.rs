//! A server whose every reply is written by the test. A word is a token.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{items, machine::Machine, served::Served};

/// One request, and the connection to answer it on. That closes afterwards, which ends the reply.
pub struct Call {
    /// The path and query.
    pub target: String,
    pub body: Value,
    received: Instant,
    stream: TcpStream,
    has_head: bool,
}

impl Served {
    /// `reply` answers each POST but those to `/tokenize`. Anything else gets 404.
    pub fn scripted(reply: impl Fn(&mut Call) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, reply) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(reply));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let reply = reply.clone();
                std::thread::spawn(move || match Call::read(stream) {
                    Some(mut call) if call.body.is_null() || call.target.contains("/tokenize") => {
                        call.whole("404 Not Found", "");
                    }
                    Some(mut call) => reply(&mut call),
                    None => {}
                });
            }
        });
        Self { machine: Machine::new(), url }
    }
}

impl Call {
    fn read(stream: TcpStream) -> Option<Self> {
        stream.set_nodelay(true).ok()?;
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let length =
            head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body).ok()?;
        Some(Self {
            target: head.first()?.split(' ').nth(1)?.into(),
            body: serde_json::from_slice(&body).unwrap_or_default(),
            received: Instant::now(),
            stream: reader.into_inner(),
            has_head: false,
        })
    }

    pub fn prompt_words(&self) -> u64 {
        let contents = items(&self.body["messages"]).iter().map(|message| &message["content"]);
        let texts = contents.chain([&self.body["prompt"]]).filter_map(Value::as_str);
        texts.map(|text| text.split_whitespace().count() as u64).sum()
    }

    pub fn limit(&self) -> u64 {
        self.body["max_tokens"].as_u64().unwrap()
    }

    /// `status` may go on with header lines.
    pub fn whole(&mut self, status: &str, body: &str) {
        let _ = write!(self.stream, "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{body}");
    }

    /// Sleeps until this long after the request came.
    pub fn wait_until(&self, millis: u64) {
        std::thread::sleep(Duration::from_millis(millis).saturating_sub(self.received.elapsed()));
    }

    /// Sends events in one write. Returns whether the client is still there.
    pub fn send(&mut self, events: impl IntoIterator<Item = Value>) -> bool {
        let has_head = std::mem::replace(&mut self.has_head, true);
        let mut text = String::from(if has_head { "" } else { "HTTP/1.1 200 OK\r\n\r\n" });
        text.extend(events.into_iter().map(|event| format!("data: {event}\n\n")));
        self.stream.write_all(text.as_bytes()).is_ok()
    }

    /// A reply of `output` tokens at once, to a prompt that is counted as `input`.
    pub fn answer(&mut self, input: u64, output: u64) {
        let reason = if output == self.limit() { "length" } else { "stop" };
        self.send([chunk(output, Some(reason)), usage(input, output)]);
    }
}

pub fn chunk(words: u64, finish_reason: Option<&str>) -> Value {
    let delta = json!({"content": " word".repeat(words as usize)});
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})
}

pub fn usage(input: u64, output: u64) -> Value {
    json!({"choices": [], "usage": {"prompt_tokens": input, "completion_tokens": output}})
}
