//! A key's state as of the last commit. It is read from the state's files, and asks no worker.

use std::path::Path;
use std::sync::{Mutex, TryLockError};

use super::http::{Response, Status};
use crate::host::stored::write_key;
use crate::{Error, StoredState};

/// A list may be larger than memory, and this is the job's own.
const LONGEST_ANSWER: usize = 1 << 20;

/// There is one at a time, so that look-ups take little from the job.
#[derive(Default)]
pub(super) struct Lookups(Mutex<()>);

impl Lookups {
    pub fn answer(&self, state: &Path, step: &str, key: &str) -> Response {
        let turn = self.0.try_lock();
        if matches!(turn, Err(TryLockError::WouldBlock)) {
            return Response::text(Status::Unavailable, "Another look-up is under way. Try again.");
        }
        let mut json = String::new();
        let mut add = |piece: &str| {
            if json.len() + piece.len() > LONGEST_ANSWER {
                return Err(Error::new(
                    "This key has over 1 MiB of state. Read it with forebay state get.",
                ));
            }
            json.push_str(piece);
            Ok(())
        };
        match StoredState::open(state).and_then(|state| write_key(&state, step, key, &mut add)) {
            Ok(true) => Response::ok("application/json", json),
            Ok(false) => {
                Response::text(Status::NotFound, "The last commit has nothing for this key.")
            }
            Err(error) => Response::text(Status::BadRequest, error),
        }
    }
}
