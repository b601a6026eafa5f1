//! JSON records that come one by one and from no file, such as a broker's messages.

use serde::de::DeserializeOwned;

use super::json;
use super::problem::Problem;
use crate::error::quoted;
use crate::rules::Rules;
use crate::{Error, ReadOptions, quick};

/// Reads a record as a line of a JSON Lines file is read.
pub struct JsonReader(Rules);

impl JsonReader {
    /// The options for times and for nesting count.
    pub fn new(options: ReadOptions) -> Result<Self, Error> {
        Rules::new(options).map(Self)
    }

    /// The options for times hold within `read` alone, so that a batch pays for them once.
    pub fn scope<R>(&self, read: impl FnOnce() -> R) -> R {
        self.0.time.scope(read)
    }

    /// The record, or the cause of its failure and perhaps a remedy.
    #[inline]
    pub fn read<T: DeserializeOwned>(
        &self,
        bytes: &[u8],
    ) -> Result<T, (String, Option<&'static str>)> {
        let text = str::from_utf8(bytes).map_err(|_| Problem::new("the record is not UTF-8"));
        let mut usual = None;
        if let Ok(text) = text
            && quick::read_line(text, 0, self.0.max_depth, |it| usual = Some(it))
                == Some(text.len())
            && let Some(record) = usual
        {
            return Ok(record);
        }
        text.and_then(|text| json::read(text, &self.0)).map_err(|problem| {
            let problem = problem.into_details();
            match problem.field.as_str() {
                "" => (problem.cause, problem.remedy),
                field => (format!("field {}: {}", quoted(field), problem.cause), problem.remedy),
            }
        })
    }
}
