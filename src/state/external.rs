//! What a keyed step needs of the rows that it keeps in users' own tables.

use std::any::Any;

use forebay_value::Shape;

use crate::{Job, Result};

/// A step's tables on one worker. Keys are in their canonical encoding.
pub(crate) trait External: Any {
    /// Adds to the job what must come before the keyed step.
    fn attach(&self, job: &Job, step: &str, key: &Shape);

    /// Whether a call for this key would need no read.
    fn holds(&self, key: &[u8]) -> bool;

    /// Reads what calls for these keys will need, all at once.
    fn fetch(&self, keys: &[&[u8]]) -> Result<()>;

    /// Ends a call that may be undone: keeps its changes, or undoes them.
    fn settle(&self, keep: bool);
}
