//! What each path answers.

use std::sync::Arc;

use super::address::Address;
use super::board::{Board, Phase};
use super::http::{Request, Response, Status};
use super::lookup::Lookups;
use super::{metrics, view};
use crate::Control;

const FILES: [(&str, &str, &str); 7] = [
    ("/", "text/html", include_str!("page/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/page.css", "text/css", include_str!("page/page.css")),
    ("/page.js", "text/javascript", include_str!("page/page.js")),
    ("/graph.js", "text/javascript", include_str!("page/graph.js")),
    ("/plot.js", "text/javascript", include_str!("page/plot.js")),
    ("/text.js", "text/javascript", include_str!("page/text.js")),
];

pub(super) struct Routes {
    address: Address,
    board: Arc<Board>,
    control: Control,
    lookups: Lookups,
}

impl Routes {
    pub fn new(address: Address, board: Arc<Board>, control: Control) -> Self {
        Self { address, board, control, lookups: Lookups::default() }
    }

    pub fn answer(&self, request: &Request) -> Response {
        if request.host.as_ref().is_some_and(|host| !self.address.answers_to(host)) {
            return Response::text(
                Status::Forbidden,
                "On loopback, ask for localhost or 127.0.0.1.",
            );
        }
        let read = || self.board.read(&self.control);
        match request.path.as_str() {
            "/healthz" => Response::text(Status::Ok, "ok"),
            "/readyz" => match read().phase {
                Phase::Running => Response::text(Status::Ok, "running"),
                phase => Response::text(Status::Unavailable, phase.name()),
            },
            "/metrics" => Response::ok("text/plain; version=0.0.4", metrics::render(&read())),
            "/view.json" => {
                let view = view::render(&read(), self.control.waiting_for());
                Response::ok("application/json", view.to_string())
            }
            "/key" => {
                match (request.parameter("step"), request.parameter("key"), read().posted.state) {
                    (Some(step), Some(key), Some(state)) => {
                        self.lookups.answer(&state, &step, &key)
                    }
                    (Some(_), Some(_), None) => {
                        Response::text(Status::Unavailable, "The job is starting.")
                    }
                    _ => Response::text(Status::BadRequest, "Ask for /key?step=STEP&key=KEY."),
                }
            }
            path => match FILES.iter().find(|(name, ..)| *name == path) {
                Some((_, media_type, text)) => Response::ok(media_type, *text),
                None => Response::text(Status::NotFound, "Try /, /metrics, /healthz or /readyz."),
            },
        }
    }
}
