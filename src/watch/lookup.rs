//! A key's state as of the last commit. It is read from the state's files, and asks no worker.

use std::path::Path;
use std::sync::{Mutex, TryLockError};

use super::http::{Response, Status};
use crate::host::stored::write_key;
use crate::{Error, ErrorKind, Result, StoredState};

/// A list may be larger than memory, and this is the job's own.
const LONGEST_ANSWER: usize = 1 << 20;
/// How often a look-up starts, if the job keeps deleting the commit under it.
const ATTEMPTS: usize = 10;

/// There is one at a time, so that look-ups take little from the job.
#[derive(Default)]
pub(super) struct Lookups(Mutex<()>);

impl Lookups {
    pub fn answer(&self, state: &Path, step: &str, key: &str) -> Response {
        let turn = self.0.try_lock();
        if matches!(turn, Err(TryLockError::WouldBlock)) {
            return Response::text(Status::Unavailable, "Another look-up is under way. Try again.");
        }
        let mut tries = (0..ATTEMPTS).map(|_| read(state, step, key));
        let is_overtaken = |error: &Error| error.kind() == ErrorKind::Passing;
        match tries.find(|outcome| !outcome.as_ref().is_err_and(is_overtaken)) {
            Some(Ok(Some(json))) => Response::ok("application/json", json),
            Some(Ok(None)) => {
                Response::text(Status::NotFound, "The last commit has nothing for this key.")
            }
            Some(Err(error)) => Response::text(Status::BadRequest, error),
            None => Response::text(
                Status::Unavailable,
                "The job commits faster than this key is read. Try again, or use forebay state get.",
            ),
        }
    }
}

fn read(state: &Path, step: &str, key: &str) -> Result<Option<String>> {
    let mut json = String::new();
    let found = write_key(&StoredState::open_unheld(state)?, step, key, &mut |piece| {
        if json.len() + piece.len() > LONGEST_ANSWER {
            return Err(Error::new(
                "This key has over 1 MiB of state. Read it with forebay state get.",
            ));
        }
        json.push_str(piece);
        Ok(())
    })?;
    Ok(found.then_some(json))
}
