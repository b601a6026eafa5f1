//! The first failure stops the store, and wakes everyone who waits on it.

use crate::Error;
use std::sync::Arc;
use tokio::sync::SetOnce;

#[derive(Clone, Default)]
pub(crate) struct Health(Arc<SetOnce<Error>>);

impl Health {
    pub fn check(&self) -> Result<(), Error> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }

    /// Records a failure, and gives the first one, which is the cause of the others.
    pub fn fail(&self, error: Error) -> Error {
        let _ = self.0.set(error.clone());
        self.0.get().cloned().unwrap_or(error)
    }

    pub async fn failure(&self) -> Error {
        self.0.wait().await.clone()
    }
}
