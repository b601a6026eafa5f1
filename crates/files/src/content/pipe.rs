//! A pipe is read on its own thread, so that asking it for more never blocks.

use std::io;
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};

use super::{Content, Fingerprint, Supply};

const BLOCK: usize = 64 << 10;
const QUEUED_BLOCKS: usize = 64;

type Delivery = io::Result<(Vec<u8>, Supply)>;

pub(super) struct Pipe {
    blocks: Receiver<Delivery>,
    supply: Supply,
}

impl Pipe {
    pub fn start(
        open: impl FnOnce() -> io::Result<Content> + Send + 'static,
        read_before: Fingerprint,
    ) -> io::Result<Self> {
        let (sender, blocks) = sync_channel(QUEUED_BLOCKS);
        let thread = std::thread::Builder::new().name("forebay-pipe".into());
        thread.spawn(move || {
            if let Err(error) = open().and_then(|content| pump(content, read_before, &sender)) {
                // Nobody listens once the job has stopped.
                let _ = sender.send(Err(error));
            }
        })?;
        Ok(Self { blocks, supply: Supply::More })
    }

    pub fn fill(&mut self, buffer: &mut Vec<u8>, count: usize) -> io::Result<Supply> {
        let goal = buffer.len() + count;
        while self.supply == Supply::More && buffer.len() < goal {
            match self.blocks.try_recv() {
                Ok(delivery) => {
                    let (block, supply) = delivery?;
                    buffer.extend_from_slice(&block);
                    self.supply = supply;
                }
                Err(TryRecvError::Empty) => return Ok(Supply::Waiting),
                Err(TryRecvError::Disconnected) => return Err(io::ErrorKind::BrokenPipe.into()),
            }
        }
        Ok(self.supply)
    }
}

fn pump(
    mut content: Content,
    read_before: Fingerprint,
    sender: &SyncSender<Delivery>,
) -> io::Result<()> {
    let (found, mut block, mut supply) = Fingerprint::take(&mut content, read_before.length)?;
    if found != read_before {
        // Without the tail that it expects, the cutter reports that the input has changed.
        (block, supply) = (Vec::new(), Supply::Ended);
    }
    while sender.send(Ok((std::mem::take(&mut block), supply))).is_ok() && supply == Supply::More {
        supply = content.fill_some(&mut block, BLOCK)?;
    }
    Ok(())
}
