//! One HTTP/1.1 connection to a server, used by one request at a time.
//!
//! This uses hyper without a pool, so that connections can be opened before the clock starts, no
//! proxy setting applies, and a chunk is timed in the task that read it.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::{Pin, pin},
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{
    HeaderMap, Method, Request, Response, StatusCode, Uri,
    body::Incoming,
    client::conn::http1::{self, SendRequest},
    header::{self, HeaderValue},
};
use hyper_util::rt::TokioIo;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::{
    TlsConnector,
    rustls::{ClientConfig, pki_types::ServerName},
};

use super::outcome::RequestError;
use crate::{protocol::SIMULATED_HEADER, results::FailureKind};

/// Every engine closes a connection that has been idle for 5 s.
const LONGEST_IDLE: Duration = Duration::from_secs(4);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The limit on a reply that is read whole, unless its caller sets another.
pub const SHORT_REPLY: usize = 4 << 20;

/// Where requests go, and what every one carries.
pub struct Server {
    pub host: String,
    pub port: u16,
    /// The URL's path, which comes before each route.
    prefix: String,
    tls: Option<TlsConnector>,
    headers: HeaderMap,
    /// Whether a reply has said that it comes from the simulated engine.
    pub simulated: Cell<bool>,
}

#[derive(Clone)]
pub struct Payload {
    pub content_type: HeaderValue,
    pub bytes: Bytes,
}

impl Payload {
    pub fn json(value: &serde_json::Value) -> Self {
        Self {
            content_type: HeaderValue::from_static("application/json"),
            bytes: value.to_string().into(),
        }
    }
}

impl Server {
    pub fn new(url: &str, mut headers: HeaderMap) -> Result<Self, String> {
        let invalid =
            || "the URL should look like http://host:8000, without a user or a query".to_string();
        let uri: Uri = url.parse().map_err(|_| invalid())?;
        let authority = uri
            .authority()
            .filter(|authority| !authority.as_str().contains('@') && uri.query().is_none())
            .ok_or_else(invalid)?;
        let (tls, default_port) = match uri.scheme_str() {
            Some("http") => (None, 80),
            // Only here is a CA bundle needed.
            Some("https") => (
                Some(
                    Arc::new(
                        ClientConfig::with_platform_verifier()
                            .map_err(|error| error.to_string())?,
                    )
                    .into(),
                ),
                443,
            ),
            _ => return Err(invalid()),
        };
        headers.entry(header::HOST).or_insert(authority.as_str().parse().map_err(|_| invalid())?);
        // People paste the URL of the API, or of one of its routes.
        let path = uri.path().trim_end_matches('/');
        Ok(Self {
            host: authority.host().trim_matches(['[', ']']).into(),
            port: authority.port_u16().unwrap_or(default_port),
            prefix: path
                .rsplit_once("/v1/")
                .map(|(prefix, _)| prefix)
                .or(path.strip_suffix("/v1"))
                .unwrap_or(path)
                .into(),
            tls,
            headers,
            simulated: Cell::new(false),
        })
    }

    async fn open(&self) -> anyhow::Result<Open> {
        let stream = TcpStream::connect((self.host.as_str(), self.port)).await?;
        stream.set_nodelay(true)?;
        let stream: Box<dyn Transport> = match &self.tls {
            Some(tls) => Box::new(
                Box::pin(tls.connect(ServerName::try_from(self.host.clone())?, stream)).await?,
            ),
            None => Box::new(stream),
        };
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
        Ok(Open { sender, driver: Some(Box::pin(driver)), idle_since: Some(Instant::now()) })
    }
}

trait Transport: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Transport for T {}

type Driver = Pin<Box<http1::Connection<TokioIo<Box<dyn Transport>>, Full<Bytes>>>>;

pub struct Connection {
    server: Rc<Server>,
    open: Option<Open>,
}

struct Open {
    sender: SendRequest<Full<Bytes>>,
    /// None once the peer has closed.
    driver: Option<Driver>,
    /// None while a reply is being read.
    idle_since: Option<Instant>,
}

/// Runs `work`, and with it the reading and writing that it waits for.
async fn drive<T>(driver: &mut Option<Driver>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| {
        if driver.as_mut().is_some_and(|driver| driver.as_mut().poll(context).is_ready()) {
            *driver = None;
        }
        work.as_mut().poll(context)
    })
    .await
}

impl Open {
    async fn send(&mut self, request: Request<Full<Bytes>>) -> hyper::Result<Response<Incoming>> {
        self.idle_since = None;
        let sender = &mut self.sender;
        let exchange = async {
            sender.ready().await?;
            sender.send_request(request).await
        };
        drive(&mut self.driver, exchange).await
    }
}

impl Connection {
    pub fn new(server: Rc<Server>) -> Self {
        Self { server, open: None }
    }

    pub fn close(&mut self) {
        self.open = None;
    }

    pub async fn connect(&mut self) -> Result<(), RequestError> {
        self.close();
        let Server { host, port, .. } = &*self.server;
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

    /// Sends a request and returns the head of the reply. If a kept connection turns out to be
    /// closed, the request is sent again on a new one; call `close` first where that must not happen.
    async fn send(
        &mut self,
        route: &str,
        payload: Option<Payload>,
    ) -> Result<Response<Incoming>, RequestError> {
        let mut request = Request::new(Full::default());
        *request.uri_mut() = format!("{}{route}", self.server.prefix)
            .parse()
            .map_err(|error| RequestError::caused(FailureKind::Malformed, error))?;
        request.headers_mut().clone_from(&self.server.headers);
        if let Some(Payload { content_type, bytes }) = payload {
            request.headers_mut().insert(header::CONTENT_TYPE, content_type);
            (*request.method_mut(), *request.body_mut()) = (Method::POST, Full::new(bytes));
        }

        let mut response = match self
            .open
            .as_mut()
            .filter(|open| open.idle_since.is_some_and(|since| since.elapsed() < LONGEST_IDLE))
        {
            Some(kept) => kept.send(request.clone()).await.ok(),
            None => None,
        };
        if response.is_none() {
            self.connect().await?;
            if let Some(new) = &mut self.open {
                response = Some(
                    new.send(request)
                        .await
                        .map_err(|error| RequestError::caused(FailureKind::Connection, error))?,
                );
            }
        }
        let response = response
            .ok_or_else(|| RequestError::new(FailureKind::Connection, "the connection closed"))?;
        self.server
            .simulated
            .update(|before| before || response.headers().contains_key(SIMULATED_HEADER));
        Ok(response)
    }

    /// The next piece of a reply; none at its end.
    pub async fn chunk(&mut self, body: &mut Incoming) -> Result<Option<Bytes>, RequestError> {
        let Some(open) = &mut self.open else { return Ok(None) };
        loop {
            match drive(&mut open.driver, body.frame()).await {
                Some(Ok(frame)) => match frame.into_data() {
                    Ok(data) => return Ok(Some(data)),
                    Err(_trailers) => continue,
                },
                Some(Err(error)) => {
                    return Err(RequestError::caused(FailureKind::Truncated, error));
                }
                None => {
                    open.idle_since = Some(Instant::now());
                    return Ok(None);
                }
            }
        }
    }

    pub async fn read_whole(
        &mut self,
        mut body: Incoming,
        limit: usize,
    ) -> Result<Vec<u8>, RequestError> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk(&mut body).await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > limit {
                return Err(RequestError::new(
                    FailureKind::Malformed,
                    format!("the reply is over {} MiB", limit >> 20),
                ));
            }
        }
        Ok(bytes)
    }

    /// Sends a request whose reply is short, whatever its status.
    pub async fn fetch(
        &mut self,
        route: &str,
        payload: Option<Payload>,
    ) -> Result<(StatusCode, Vec<u8>), RequestError> {
        let (head, body) = self.send(route, payload).await?.into_parts();
        Ok((head.status, self.read_whole(body, SHORT_REPLY).await?))
    }

    /// For a question that the server need not be able to answer.
    pub async fn ask(&mut self, route: &str, payload: Option<Payload>) -> Option<Vec<u8>> {
        let (status, body) =
            tokio::time::timeout(Duration::from_secs(10), self.fetch(route, payload))
                .await
                .ok()?
                .ok()?;
        status.is_success().then_some(body)
    }

    /// Sends a request whose reply is read piece by piece, and fails unless that is 2xx.
    pub async fn stream(
        &mut self,
        route: &str,
        payload: Option<Payload>,
    ) -> Result<Incoming, RequestError> {
        let (head, body) = self.send(route, payload).await?.into_parts();
        if head.status.is_success() {
            Ok(body)
        } else {
            Err(RequestError::of_status(head.status, &self.read_whole(body, SHORT_REPLY).await?))
        }
    }
}
