//! Finds out whether a server enforces conditions. Some accept the headers and ignore them.

use super::Prefix;
use bytes::Bytes;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::time::Duration;

const PROBE: &str = ".forebay-probe-";
/// A younger probe may be that of a process which is starting now.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

pub(super) const LACKS_CONDITIONS: &str = "the server lacks conditional writes (If-None-Match and \
    If-Match), so nothing would keep two runs from both committing. Use a server or a version that \
    has them";

impl Prefix {
    /// Fails unless the bucket exists and enforces conditional writes. It asks each bucket once.
    pub fn require_conditional_writes(&self) -> io::Result<()> {
        let mut probed = self.session.probed.lock();
        if probed.contains(&self.address.bucket) {
            return Ok(());
        }
        // This comes first, as some servers would create a missing bucket for a write.
        for left in self.list(PROBE)? {
            if left.modified.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
                self.delete(&left.name)?;
            }
        }
        let name = format!("{PROBE}{:016x}", RandomState::new().hash_one(std::process::id()));
        let enforces = self.enforces_conditions(&name)?;
        self.delete(&name)?;
        if !enforces {
            return Err(io::Error::other(LACKS_CONDITIONS));
        }
        probed.insert(self.address.bucket.clone());
        Ok(())
    }

    fn enforces_conditions(&self, name: &str) -> io::Result<bool> {
        let swap = |tag, text: &'static str| self.swap(name, tag, Bytes::from(text));
        if !swap(None, "first")? || swap(None, "refused")? {
            return Ok(false);
        }
        let Some(first) = self.get(name)? else { return Ok(false) };
        let replace = |text: &'static str| self.swap(name, Some(&first.tag), Bytes::from(text));
        Ok(replace("second")? && !replace("stale")?)
    }
}
