//! One engine over several processes. Each later stage keeps a connection to the leader, which
//! passes every request through all of them in order. As in real engines, if one ends, all do.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};

use super::{
    engine::Engine,
    log::{crash, log_line},
    stages::StageRequest,
};

pub async fn lead(engine: Arc<Engine>) -> anyhow::Result<()> {
    let options = &engine.options;
    let mut joined = std::collections::BTreeMap::new();
    if options.nodes > 1 {
        let address = (options.host.as_str(), options.leader_port);
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on port {}", address.1))?;
        while joined.len() + 1 < options.nodes as usize {
            let (mut stream, peer) = listener.accept().await?;
            let rank = stream.read_u32().await?;
            anyhow::ensure!(
                (1..options.nodes).contains(&rank) && !joined.contains_key(&rank),
                "{peer} cannot be stage {rank}"
            );
            log_line(&format!("stage {rank} joined from {}", peer.ip()));
            stream.set_nodelay(true)?;
            let (passes, queue) = mpsc::unbounded_channel();
            tokio::spawn(relay(engine.clone(), rank, stream, queue));
            joined.insert(rank, passes);
        }
    }
    engine.stages.set_joined(joined.into_values().collect());
    Ok(())
}

async fn relay(
    engine: Arc<Engine>,
    rank: u32,
    mut stream: TcpStream,
    mut queue: mpsc::UnboundedReceiver<StageRequest>,
) {
    // A stage only ever answers, so a read that ends between requests means that it is gone.
    while let Some((request, done)) =
        tokio::select! { pass = queue.recv() => pass, _ = stream.read_u8() => None }
    {
        if stream.write_u64(request).await.is_err() || stream.read_u64().await.ok() != Some(request)
        {
            break;
        }
        let _ = done.send(());
    }
    engine.crash_for_lost_peer(&format!("stage {rank}"));
}

/// Serves as a later stage until the leader is gone.
pub async fn follow(engine: Arc<Engine>) -> anyhow::Result<()> {
    let options = &engine.options;
    tokio::time::sleep(engine.load_time()).await;
    let mut stream = loop {
        match TcpStream::connect((options.leader.as_str(), options.leader_port)).await {
            Ok(stream) => break stream,
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    };
    stream.set_nodelay(true)?;
    stream.write_u32(options.node_rank).await?;
    while let Ok(request) = stream.read_u64().await {
        engine.gpu_hold.set_busy(true);
        engine.faults.count_request();
        engine.faults.hang_if_due().await;
        log_line(&format!("stage {} passed request {request}", options.node_rank));
        if stream.write_u64(request).await.is_err() {
            break;
        }
    }
    engine.crash_for_lost_peer("the leader");
    std::future::pending().await
}

impl Engine {
    fn crash_for_lost_peer(&self, peer: &str) {
        if !self.stopping.load(std::sync::atomic::Ordering::Relaxed) {
            crash(&format!("lost the connection to {peer}"), 1);
        }
    }
}
