//! The sink that `--output https://…` and the `--post-*` flags describe.

use super::HttpSink;
use crate::api::settings::PostFlags;
use crate::{Error, Result};

impl HttpSink {
    pub(crate) fn from_flags(url: &str, flags: &PostFlags) -> Result<Self> {
        let mut sink = Self::new(url);
        for header in &flags.headers {
            let file = header.strip_prefix('@').map(|path| {
                std::fs::read_to_string(path).map_err(|error| {
                    Error::usage(format_args!("--post-header: cannot read {path}: {error}"))
                })
            });
            let file = file.transpose()?;
            // Only a file holds several, so that a value cannot bring in another header.
            let lines = match &file {
                Some(text) => Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty())),
                None => vec![header.as_str()],
            };
            for line in lines {
                let (name, value) = line.split_once(':').ok_or_else(|| {
                    Error::usage("--post-header: give 'Name: value', or @FILE with such lines")
                })?;
                sink = sink.header(name.trim_start_matches('\u{feff}').trim(), value.trim());
            }
        }
        let stated = &mut sink.stated;
        stated.timeout = flags.timeout.unwrap_or(stated.timeout);
        stated.concurrency = flags.concurrency.unwrap_or(stated.concurrency);
        (stated.batch, stated.accepted) = (flags.batch, flags.accepted.clone());
        Ok(sink)
    }
}
