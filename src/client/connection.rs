//! One HTTP/1.1 connection to a server, owned by one request slot.
//!
//! This uses hyper without a pool, so that connections can be opened before the clock starts, no
//! proxy setting applies, and a chunk is timed in the task that read it.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    rc::Rc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{
    Method, Request, Response, StatusCode,
    body::Incoming,
    client::conn::http1::{self, SendRequest},
    header,
};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::outcome::RequestError;
use crate::results::FailureKind;

/// Every engine closes a connection that has been idle for 5 s.
const LONGEST_IDLE: Duration = Duration::from_secs(4);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The limit on a reply that is read whole.
const LARGEST_DOCUMENT: usize = 1 << 20;

type Driver = Pin<Box<http1::Connection<TokioIo<TcpStream>, Full<Bytes>>>>;

pub struct Connection {
    /// Host and port.
    authority: Rc<str>,
    open: Option<Open>,
}

struct Open {
    sender: SendRequest<Full<Bytes>>,
    /// None once the peer has closed.
    driver: Option<Driver>,
    /// None while a reply is being read.
    idle_since: Option<Instant>,
}

impl Open {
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

    async fn send(&mut self, request: Request<Full<Bytes>>) -> hyper::Result<Response<Incoming>> {
        self.idle_since = None;
        let sender = &mut self.sender;
        let exchange = async {
            sender.ready().await?;
            sender.send_request(request).await
        };
        Self::drive(&mut self.driver, exchange).await
    }
}

impl Connection {
    pub fn new(authority: Rc<str>) -> Self {
        Self { authority, open: None }
    }

    pub fn close(&mut self) {
        self.open = None;
    }

    pub async fn connect(&mut self) -> Result<(), RequestError> {
        self.close();
        let failed = |error: &dyn std::fmt::Display| {
            RequestError::new(
                FailureKind::Connection,
                format!("cannot connect to {}: {error}", self.authority),
            )
        };
        let connecting =
            tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(&*self.authority));
        let stream =
            connecting.await.map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
        stream.set_nodelay(true).map_err(|error| failed(&error))?;
        let (sender, driver) =
            http1::handshake(TokioIo::new(stream)).await.map_err(|error| failed(&error))?;
        self.open =
            Some(Open { sender, driver: Some(Box::pin(driver)), idle_since: Some(Instant::now()) });
        Ok(())
    }

    /// Sends a request and returns the head of the reply. If a kept connection turns out to be
    /// closed, the request is sent again on a new one; call `close` first where that must not happen.
    pub async fn send(
        &mut self,
        path: &str,
        json: Option<Bytes>,
    ) -> Result<Response<Incoming>, RequestError> {
        let method = if json.is_some() { Method::POST } else { Method::GET };
        let mut head =
            Request::builder().method(method).uri(path).header(header::HOST, &*self.authority);
        if json.is_some() {
            head = head.header(header::CONTENT_TYPE, "application/json");
        }
        let request = head
            .body(Full::new(json.unwrap_or_default()))
            .map_err(|error| RequestError::caused(FailureKind::Malformed, error))?;

        let kept = self
            .open
            .as_mut()
            .filter(|open| open.idle_since.is_some_and(|since| since.elapsed() < LONGEST_IDLE));
        if let Some(open) = kept
            && let Ok(response) = open.send(request.clone()).await
        {
            return Ok(response);
        }
        self.connect().await?;
        match &mut self.open {
            Some(open) => open
                .send(request)
                .await
                .map_err(|error| RequestError::caused(FailureKind::Connection, error)),
            None => Err(RequestError::new(FailureKind::Connection, "the connection closed")),
        }
    }

    /// The next piece of a reply; none at its end.
    pub async fn chunk(&mut self, body: &mut Incoming) -> Result<Option<Bytes>, RequestError> {
        let Some(open) = &mut self.open else { return Ok(None) };
        loop {
            match Open::drive(&mut open.driver, body.frame()).await {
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

    /// Reads a short reply whole.
    pub async fn document(
        &mut self,
        mut response: Response<Incoming>,
    ) -> Result<(StatusCode, Vec<u8>), RequestError> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk(response.body_mut()).await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > LARGEST_DOCUMENT {
                return Err(RequestError::new(
                    FailureKind::Malformed,
                    "the reply is over 1 MiB, where a short one was expected",
                ));
            }
        }
        Ok((response.status(), bytes))
    }

    pub async fn fetch(
        &mut self,
        path: &str,
        json: Option<Bytes>,
    ) -> Result<(StatusCode, Vec<u8>), RequestError> {
        let response = self.send(path, json).await?;
        self.document(response).await
    }

    /// Sends a request whose reply is read piece by piece, and fails unless that is 2xx.
    pub async fn stream(
        &mut self,
        path: &str,
        json: Option<Bytes>,
    ) -> Result<Incoming, RequestError> {
        let response = self.send(path, json).await?;
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        let (status, body) = self.document(response).await?;
        Err(RequestError::of_status(status, &body))
    }
}
