//! What a lane keeps for each replica that it sends to.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Instant,
};

use crate::{
    protocol::LaneResult,
    worker::client::connection::{Connection, Server},
};

pub struct Replica {
    pub server: Rc<Server>,
    pub idle: RefCell<Vec<Connection>>,
    pub open: Cell<u32>,
    /// Its conversations that are between two turns.
    pub thinking: Cell<u32>,
    /// When it last showed a sign of work, or last got a request while it had none open.
    pub progress: Cell<Instant>,
    pub timed_out: Cell<bool>,
    /// The first request due and the last reply.
    pub span: Cell<Option<(Instant, Instant)>>,
    pub result: RefCell<LaneResult>,
}

impl Replica {
    pub fn new(index: u32, server: Rc<Server>) -> Self {
        Self {
            server,
            idle: RefCell::default(),
            open: Cell::new(0),
            thinking: Cell::new(0),
            progress: Cell::new(Instant::now()),
            timed_out: Cell::new(false),
            span: Cell::new(None),
            result: RefCell::new(LaneResult { replica: index, ..LaneResult::default() }),
        }
    }
}
