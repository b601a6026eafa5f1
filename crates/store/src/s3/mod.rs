//! Objects in an S3 bucket, behind blocking calls that outlast a server's restart.

#![cfg_attr(not(feature = "s3"), allow(dead_code, reason = "only the client makes requests"))]

mod address;
#[cfg(feature = "s3")]
mod client;
#[cfg(feature = "s3")]
mod connection;
#[cfg(feature = "s3")]
mod failure;
mod pieces;
mod prefix;
mod probe;
mod server;

use crate::Error;
use address::Address;
use parking_lot::Mutex;
use server::{Server, Session};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub use address::is_s3;
pub use pieces::Pieces;
pub use prefix::Prefix;
pub use server::{Fetched, Listed, Requests};

/// A run's way to S3, as the `AWS_*` variables describe it. It starts no thread until a request.
#[derive(Clone, Default)]
pub struct S3 {
    session: Arc<Session>,
    buckets: Arc<Mutex<BTreeMap<String, Arc<dyn Server>>>>,
}

impl S3 {
    /// The objects under `s3://bucket/prefix`. It makes no request.
    pub fn at(&self, url: &Path) -> Result<Prefix, Error> {
        let address = Address::parse(url)?;
        let mut buckets = self.buckets.lock();
        let server = match buckets.get(&address.bucket) {
            Some(server) => server.clone(),
            None => self.server(&address)?,
        };
        buckets.insert(address.bucket.clone(), server.clone());
        Ok(Prefix { server, session: self.session.clone(), address })
    }

    /// All requests so far: for state, input and output.
    pub fn requests(&self) -> Requests {
        *self.session.requests.lock()
    }

    /// Ends all waiting for a server, now and later. For a run that has failed anyway.
    pub fn lose_patience(&self) {
        self.session.is_impatient.store(true, Relaxed);
    }

    /// Whether a request has failed for that lack of patience.
    pub fn has_given_up(&self) -> bool {
        self.session.has_given_up.load(Relaxed)
    }

    #[cfg(feature = "s3")]
    fn server(&self, address: &Address) -> Result<Arc<dyn Server>, Error> {
        Ok(Arc::new(client::Client::new(&address.bucket, &self.session)))
    }

    #[cfg(not(feature = "s3"))]
    fn server(&self, address: &Address) -> Result<Arc<dyn Server>, Error> {
        Err(Error::new(format_args!(
            "{address}: this program was built without s3. Build it with Forebay's feature \"s3\""
        )))
    }
}
