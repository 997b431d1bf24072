//! One HTTP/1.1 connection to a server, used by one request at a time.
//!
//! Connections are opened before the clock starts, and no proxy setting applies. Replies are read
//! straight from the socket with httparse: a pooled client such as hyper's hands every token
//! through a channel and keeps buffers for every stream, which takes three times the memory.

mod address;
mod framing;

use std::{
    cell::Cell,
    future::poll_fn,
    mem::MaybeUninit,
    pin::Pin,
    rc::Rc,
    sync::Arc,
    task::{Poll, ready},
    time::{Duration, Instant},
};

use address::{Address, Origin};
use bytes::Bytes;
use framing::{Body, Head};
use http::{HeaderMap, StatusCode, Uri, header};
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf},
    net::TcpStream,
};
use tokio_rustls::{
    TlsConnector,
    rustls::{ClientConfig, pki_types::ServerName},
};

use super::outcome::RequestError;
use crate::api::status::FailureKind;

/// Every engine closes a connection that has been idle for 5 s.
const MAX_IDLE_TIME: Duration = Duration::from_secs(4);
/// A kept connection that fails this soon was closing already. Later, the server dropped the request.
const STALE_CONNECTION_WINDOW: Duration = Duration::from_millis(100);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const OPTIONAL_ROUTE_TIMEOUT: Duration = Duration::from_secs(10);
/// The limit on a reply that is read whole, unless its caller sets another.
const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_REDIRECTS: u32 = 5;
const SESSION_HEADER: &str = "x-session-id";

/// Where requests go, and what every one carries.
pub struct Server {
    address: Address,
    tls: Option<TlsConnector>,
    /// As lines, ready to send.
    headers: Vec<u8>,
    /// Whether the user's own headers name the session.
    has_session: bool,
    /// Whether a reply has said that it comes from the simulated engine.
    pub simulated: Cell<bool>,
    /// Whether it has refused to put a count of tokens in every chunk.
    pub refuses_running_usage: Cell<bool>,
}

#[derive(Clone)]
pub struct Payload {
    pub content_type: String,
    pub bytes: Bytes,
    /// The same for all turns of a conversation, so that a router can keep them on one replica.
    pub session: Option<u64>,
}

impl Payload {
    pub fn json(value: &serde_json::Value) -> Self {
        let bytes = value.to_string().into();
        Self { content_type: "application/json".into(), bytes, session: None }
    }
}

impl Server {
    pub fn new(url: &str, mut headers: HeaderMap) -> Result<Self, String> {
        let invalid = || "the URL should look like http://host:8000, without a user".to_string();
        let address = Address::parse(url).ok_or_else(invalid)?;
        // Only here is a CA bundle needed.
        let tls = address.origin.is_https.then(ClientConfig::with_platform_verifier).transpose();
        let tls = tls.map_err(|error| error.to_string())?.map(|config| Arc::new(config).into());
        headers.entry(header::HOST).or_insert(address.authority.parse().map_err(|_| invalid())?);
        for ours in [header::CONTENT_TYPE, header::CONTENT_LENGTH, header::TRANSFER_ENCODING] {
            headers.remove(ours);
        }
        Ok(Self {
            address,
            tls,
            has_session: headers.contains_key(SESSION_HEADER),
            headers: headers
                .iter()
                .flat_map(|(name, value)| {
                    [name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat()
                })
                .collect(),
            simulated: Cell::new(false),
            refuses_running_usage: Cell::new(false),
        })
    }

    pub fn host(&self) -> &str {
        &self.address.origin.host
    }

    pub fn port(&self) -> u16 {
        self.address.origin.port
    }

    async fn open(&self) -> anyhow::Result<Socket> {
        let stream = TcpStream::connect((self.host(), self.port())).await?;
        stream.set_nodelay(true)?;
        let stream: Box<dyn Transport> = match &self.tls {
            Some(tls) => Box::new(
                Box::pin(tls.connect(ServerName::try_from(self.host().to_owned())?, stream))
                    .await?,
            ),
            None => Box::new(stream),
        };
        Ok(Socket {
            stream,
            body: Body::Ended,
            unread: Vec::new(),
            keep: false,
            idle_since: Some(Instant::now()),
        })
    }

    fn request(&self, target: &str, payload: Option<&Payload>) -> Result<Vec<u8>, RequestError> {
        // A video job's id comes from the server, and ends up here.
        let path: Uri =
            target.parse().map_err(|error| RequestError::caused(FailureKind::Malformed, error))?;
        let (method, rest, body) = match payload {
            Some(Payload { content_type, bytes, .. }) => (
                "POST",
                format!("content-type: {content_type}\r\ncontent-length: {}\r\n\r\n", bytes.len()),
                &bytes[..],
            ),
            None => ("GET", "\r\n".into(), &[][..]),
        };
        let session = payload.and_then(|payload| payload.session).filter(|_| !self.has_session);
        let session = session.map(|id| format!("{SESSION_HEADER}: {id:016x}\r\n"));
        Ok([
            format!("{method} {path} HTTP/1.1\r\n").as_bytes(),
            &self.headers,
            session.unwrap_or_default().as_bytes(),
            rest.as_bytes(),
            body,
        ]
        .concat())
    }
}

trait Transport: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Transport for T {}

pub struct Connection {
    server: Rc<Server>,
    open: Option<Socket>,
}

struct Socket {
    stream: Box<dyn Transport>,
    body: Body,
    /// What arrived together with the reply's head.
    unread: Vec<u8>,
    /// Whether the server will take another request after this one.
    keep: bool,
    /// None while a reply is being read.
    idle_since: Option<Instant>,
}

/// Hands each read to `take` until that has a result. An empty read is the end of the stream.
async fn read_until<T>(
    stream: &mut dyn Transport,
    mut take: impl FnMut(std::io::Result<&[u8]>) -> Option<T>,
) -> T {
    poll_fn(|context| {
        // On the stack and not in the future, so that a waiting stream holds no buffer.
        let mut space = [MaybeUninit::uninit(); 16 << 10];
        loop {
            let mut buffer = ReadBuf::uninit(&mut space);
            let read = ready!(Pin::new(&mut *stream).poll_read(context, &mut buffer));
            if let Some(result) = take(read.map(|()| buffer.filled())) {
                return Poll::Ready(result);
            }
        }
    })
    .await
}

impl Socket {
    async fn send(&mut self, request: &[u8]) -> Result<Head, RequestError> {
        let broken = |error| RequestError::caused(FailureKind::Connection, error);
        self.idle_since = None;
        self.stream.write_all(request).await.map_err(broken)?;
        self.stream.flush().await.map_err(broken)?;
        let unread = &mut self.unread;
        let mut take = |read: std::io::Result<&[u8]>| {
            match read.map_err(broken)? {
                [] => {
                    return Err(RequestError::new(
                        FailureKind::Connection,
                        "the connection closed before a reply",
                    ));
                }
                bytes => unread.extend_from_slice(bytes),
            }
            while let Some(head) = Head::parse(unread)? {
                unread.drain(..head.length);
                // Anything lower is only a notice, and the reply follows.
                if head.status >= 200 {
                    return Ok(Some(head));
                }
            }
            Ok(None)
        };
        read_until(&mut *self.stream, |read| take(read).transpose()).await
    }

    async fn read(
        &mut self,
        mut sink: impl FnMut(&[u8]) -> Result<(), RequestError>,
    ) -> Result<(), RequestError> {
        let body = &mut self.body;
        body.feed(&std::mem::take(&mut self.unread), &mut sink)?;
        if *body != Body::Ended {
            let take = |read: std::io::Result<&[u8]>| match read {
                Ok([]) | Err(_) if *body == Body::UntilClose => Some(Ok(())),
                Ok([]) => Some(Err(RequestError::new(
                    FailureKind::Truncated,
                    "the connection closed in the middle of the reply",
                ))),
                Err(error) => Some(Err(RequestError::caused(FailureKind::Truncated, error))),
                Ok(bytes) => body
                    .feed(bytes, &mut sink)
                    .map(|()| (*body == Body::Ended).then_some(()))
                    .transpose(),
            };
            read_until(&mut *self.stream, take).await?;
        }
        self.idle_since = self.keep.then(Instant::now);
        Ok(())
    }
}

impl Connection {
    pub fn new(server: Rc<Server>) -> Self {
        Self { server, open: None }
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    pub fn close(&mut self) {
        self.open = None;
    }

    pub async fn connect(&mut self) -> Result<(), RequestError> {
        self.close();
        let Origin { host, port, .. } = &self.server.address.origin;
        let opened = tokio::time::timeout(CONNECT_TIMEOUT, Box::pin(self.server.open()))
            .await
            .map_err(Into::into)
            .flatten();
        self.open = Some(opened.map_err(|error| {
            RequestError::new(
                FailureKind::Connection,
                format!("cannot connect to {host}:{port}: {error:#}"),
            )
        })?);
        Ok(())
    }

    /// Sends a request, follows redirects within the server, and returns the last reply's status.
    async fn send(
        &mut self,
        route: &str,
        payload: Option<Payload>,
    ) -> Result<StatusCode, RequestError> {
        let (mut target, mut redirects) = (self.server.address.target(route), 0);
        loop {
            let (status, location) = self.send_once(&target, payload.as_ref()).await?;
            let Some(location) = location else { return Ok(status) };
            // The other redirects turn a POST into a GET.
            let keeps_request = payload.is_none() || matches!(status.as_u16(), 307 | 308);
            let next = self.server.address.redirected(&target, &location);
            let Some(next) = next.filter(|_| keeps_request && redirects < MAX_REDIRECTS) else {
                self.close();
                let message = format!(
                    "HTTP {}: the server redirects to {}, which is not followed; give the final URL",
                    status.as_u16(),
                    address::without_query(&location)
                );
                return Err(RequestError::new(FailureKind::Refused, message));
            };
            Box::pin(self.read_whole(MAX_REPLY_BYTES)).await?;
            (target, redirects) = (next, redirects + 1);
        }
    }

    /// Returns the reply's status, and where it redirects to. If a kept connection turns out to be
    /// closed, the request is sent again on a new one; call `close` first where that must not happen.
    async fn send_once(
        &mut self,
        target: &str,
        payload: Option<&Payload>,
    ) -> Result<(StatusCode, Option<String>), RequestError> {
        let request = self.server.request(target, payload)?;
        let head = match self
            .open
            .as_mut()
            .filter(|open| open.idle_since.is_some_and(|since| since.elapsed() < MAX_IDLE_TIME))
        {
            Some(kept) => {
                let sent = Instant::now();
                match kept.send(&request).await {
                    Err(error)
                        if error.kind == FailureKind::Connection
                            && kept.unread.is_empty()
                            && sent.elapsed() < STALE_CONNECTION_WINDOW =>
                    {
                        None
                    }
                    head => Some(head?),
                }
            }
            None => None,
        };
        if head.is_none() {
            self.connect().await?;
        }
        let open = self.open.as_mut().ok_or_else(closed)?;
        let head = match head {
            Some(head) => head,
            None => open.send(&request).await?,
        };
        (open.body, open.keep) = (head.body, head.keeps_connection);
        self.server.simulated.update(|before| before || head.is_simulated);
        let status = StatusCode::from_u16(head.status)
            .map_err(|error| RequestError::caused(FailureKind::Malformed, error))?;
        Ok((status, head.location))
    }

    /// Hands each piece of the reply's body to `sink` as it arrives.
    pub async fn read(
        &mut self,
        sink: impl FnMut(&[u8]) -> Result<(), RequestError>,
    ) -> Result<(), RequestError> {
        self.open.as_mut().ok_or_else(closed)?.read(sink).await
    }

    pub async fn read_whole(&mut self, limit: usize) -> Result<Vec<u8>, RequestError> {
        let mut bytes = Vec::new();
        let keep = |piece: &[u8]| {
            bytes.extend_from_slice(piece);
            if bytes.len() > limit {
                Err(RequestError::new(
                    FailureKind::Malformed,
                    format!("the reply is over {} MiB", limit >> 20),
                ))
            } else {
                Ok(())
            }
        };
        self.read(keep).await.map(|()| bytes)
    }

    /// Sends a request whose reply is short, whatever its status.
    pub async fn fetch(
        &mut self,
        route: &str,
        payload: Option<Payload>,
    ) -> Result<(StatusCode, Vec<u8>), RequestError> {
        Ok((self.send(route, payload).await?, self.read_whole(MAX_REPLY_BYTES).await?))
    }

    /// For a route that the server need not have. None on any failure.
    pub async fn ask(&mut self, route: &str, payload: Option<Payload>) -> Option<Vec<u8>> {
        let (status, body) =
            tokio::time::timeout(OPTIONAL_ROUTE_TIMEOUT, self.fetch(route, payload))
                .await
                .ok()?
                .ok()?;
        status.is_success().then_some(body)
    }

    /// The first model that the server lists.
    pub async fn first_model(&mut self) -> Option<String> {
        let listed: serde_json::Value =
            serde_json::from_slice(&self.ask("/v1/models", None).await?).ok()?;
        listed["data"][0]["id"].as_str().map(Into::into)
    }

    /// Sends a request and fails unless the reply is 2xx, whose body is then still to be read.
    pub async fn begin(
        &mut self,
        route: &str,
        payload: Option<Payload>,
    ) -> Result<(), RequestError> {
        let status = self.send(route, payload).await?;
        if status.is_success() {
            Ok(())
        } else {
            Err(RequestError::of_status(status, &self.read_whole(MAX_REPLY_BYTES).await?))
        }
    }
}

fn closed() -> RequestError {
    RequestError::new(FailureKind::Connection, "the connection is closed")
}
