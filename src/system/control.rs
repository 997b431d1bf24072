//! Both ends of a worker's control port. The messages are in `protocol`.

use std::{net::SocketAddr, os::fd::AsFd, sync::Arc, time::Duration};

use anyhow::Context;
use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, header::AUTHORIZATION},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use super::network;
use crate::protocol::{CONFIG_VARIABLE, TOKEN_VARIABLE};

const CALL_TIMEOUT: Duration = Duration::from_secs(2);

pub fn new_token() -> String {
    format!("{:032x}", rand::random::<u128>())
}

/// The configuration as the value of a variable. The kubelet would expand a `$`, so none is left.
pub fn encode_config(config: &impl Serialize) -> String {
    serde_json::json!(config).to_string().replace('$', "\\u0024")
}

pub fn own_config<T: DeserializeOwned>() -> anyhow::Result<T> {
    let text = std::env::var(CONFIG_VARIABLE)
        .with_context(|| format!("{CONFIG_VARIABLE} is not set; the operator and `gpusweep run` start this command themselves"))?;
    serde_json::from_str(&text).with_context(|| format!("cannot read {CONFIG_VARIABLE}"))
}

/// Serves `routes` in the background, on `address` or else on the socket that is standard input.
pub async fn serve(routes: Router, address: Option<SocketAddr>) -> anyhow::Result<()> {
    let token = std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.is_empty());
    let expected: Arc<str> =
        format!("Bearer {}", token.with_context(|| format!("{TOKEN_VARIABLE} is not set"))?).into();
    let listener = match address.map(network::reachable) {
        Some(address) => TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?,
        None => {
            let inherited =
                std::net::TcpListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
            inherited.local_addr().context("standard input is not a socket; pass --listen")?;
            inherited.set_nonblocking(true)?;
            TcpListener::from_std(inherited)?
        }
    };
    let guarded = routes.layer(middleware::from_fn_with_state(expected, require_token));
    tokio::spawn(axum::serve(listener, guarded).into_future());
    Ok(())
}

async fn require_token(State(expected): State<Arc<str>>, request: Request, next: Next) -> Response {
    let given = request.headers().get(AUTHORIZATION).map_or(&[][..], |value| value.as_bytes());
    if given.ct_eq(expected.as_bytes()).into() {
        next.run(request).await
    } else {
        StatusCode::UNAUTHORIZED.into_response()
    }
}

/// For plain HTTP between our own pods and processes: it ignores proxies and needs no CA bundle.
pub fn direct_http() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Endpoint {
    pub address: SocketAddr,
    pub token: String,
}

#[derive(Clone)]
pub struct ControlClient(reqwest::Client);

impl ControlClient {
    pub fn new() -> reqwest::Result<Self> {
        direct_http()
            .timeout(CALL_TIMEOUT)
            .pool_idle_timeout(Duration::from_secs(5))
            .build()
            .map(Self)
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        endpoint: &Endpoint,
        path: &str,
    ) -> reqwest::Result<T> {
        let request = self.0.get(format!("http://{}{path}", endpoint.address));
        request.bearer_auth(&endpoint.token).send().await?.error_for_status()?.json().await
    }

    pub async fn post(
        &self,
        endpoint: &Endpoint,
        path: &str,
        body: &impl Serialize,
    ) -> reqwest::Result<()> {
        let request = self.0.post(format!("http://{}{path}", endpoint.address)).json(body);
        request.bearer_auth(&endpoint.token).send().await?.error_for_status().map(drop)
    }
}
