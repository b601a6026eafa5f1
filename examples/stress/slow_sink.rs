//! A sink that takes half a million rows a second, and notes how many it took.

use std::path::{Path, PathBuf};
use std::time::Duration;

use forebay::{Buffer, Guarantee, PartId, Result, Sink, SinkContext};

pub struct SlowSink {
    folder: Option<PathBuf>,
    rows: usize,
}

impl SlowSink {
    pub fn new(output: Option<&Path>) -> Self {
        Self { folder: output.map(|output| output.join("results")), rows: 0 }
    }
}

impl Sink<String> for SlowSink {
    type Writer = Buffer<String>;

    fn guarantee(&self) -> Guarantee {
        Guarantee::AtLeastOnce
    }

    fn writer(&mut self, _: &SinkContext) -> Result<Self::Writer> {
        Ok(Buffer::default())
    }

    fn publish(&mut self, _: PartId, rows: Vec<String>) -> Result<()> {
        std::thread::sleep(Duration::from_micros(2 * rows.len() as u64));
        self.rows += rows.len();
        if let Some(folder) = &self.folder {
            std::fs::create_dir_all(folder)?;
            std::fs::write(folder.join("rows.jsonl"), format!("{}\n", self.rows))?;
        }
        Ok(())
    }
}
