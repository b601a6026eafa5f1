//! Seeing inside a running job: metrics, a live page and structured logs.
//!
//! Each worker keeps a [`meter`]. Twice a second their figures go to worker 0, which posts them on
//! the [`board`]. The [`server`] reads the board, and never waits for a worker.

mod address;
pub(crate) mod board;
mod bottleneck;
mod commits;
pub(crate) mod counters;
mod figures;
mod http;
pub(crate) mod log;
mod lookup;
pub(crate) mod meter;
mod metrics;
mod outline;
pub(crate) mod pulse;
mod rejected;
mod routes;
mod server;
mod view;

use std::net::TcpListener;
use std::sync::Arc;

use self::board::Board;
use self::routes::Routes;
use self::server::Server;
use crate::{Result, Settings};

/// Gives the run a board if `--http` is set, and serves it until the result is dropped.
pub(crate) fn serve(settings: &mut Settings, is_first_here: bool) -> Result<Option<Server>> {
    let Some(address) = &settings.serve else { return Ok(None) };
    let (board, outside) = (board_for(settings), settings.control.clone());
    settings.control = outside.with_board(board.clone());
    // Of the forks on one machine, only the first listens.
    if !is_first_here {
        return Ok(None);
    }
    let (listener, address) = address::listen(address)?;
    if settings.json_log {
        log::listening(&address.url());
    } else {
        outside.notify(&address.announcement());
    }
    start(listener, Routes::new(address, board, outside))
}

/// For a program that waits for other machines before it forks: answers health checks meanwhile.
pub(crate) fn attend_assembly(settings: &Settings) -> Result<Option<Server>> {
    if settings.json_log {
        settings.control.on_notice(log::notice);
    }
    let Some(address) = settings.serve.as_ref().filter(|_| settings.hosts.is_some()) else {
        return Ok(None);
    };
    let (listener, address) = address::listen(address)?;
    start(listener, Routes::new(address, board_for(settings), settings.control.clone()))
}

fn board_for(settings: &Settings) -> Arc<Board> {
    Arc::new(Board::new(settings.hosts.as_ref().map_or(0, |(_, host)| *host)))
}

fn start(listener: TcpListener, routes: Routes) -> Result<Option<Server>> {
    Ok(Some(Server::start(listener, move |request| routes.answer(request))?))
}
