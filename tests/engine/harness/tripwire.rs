//! A sink that ends the run between two other sinks' publishing, as a crash would.

use forebay::{Buffer, Data, Error, Guarantee, PartId, Result, Sink, SinkContext};

pub struct Tripwire(pub bool);

impl<T: Data> Sink<T> for Tripwire {
    type Writer = Buffer<T>;

    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn writer(&mut self, _: &SinkContext) -> Result<Buffer<T>> {
        Ok(Buffer::default())
    }

    fn publish(&mut self, _: PartId, _: Vec<T>) -> Result<()> {
        if self.0 { Err(Error::new("tripped")) } else { Ok(()) }
    }
}
