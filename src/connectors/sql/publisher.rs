//! Writes each epoch's rows to a table in one transaction, which also moves the table's marker.

use super::binding::Binding;
use super::connection::Connection;
use super::filling::Filling;
use super::layout::Layout;
use super::markers::{Markers, Owner};
use super::ownership::plan_takeover;
use super::part::Lot;
use super::plan::Request;
use super::session::Session;
use crate::commit::manifest::PartRecord;
use crate::connectors::outlet::Outlet;
use crate::runtime::shared::lock;
use crate::{Error, Guarantee, PartId, Result, SinkContext};

pub(super) struct Publisher {
    request: Request,
    session: Session,
    /// The table, and its marker as this run last left it.
    claimed: Option<(Layout, Owner)>,
}

impl Publisher {
    pub fn new(request: Request) -> Self {
        let session = Session::new(&request);
        Self { request, session, claimed: None }
    }

    fn write_epoch(&mut self, context: &SinkContext, parts: &[PartRecord]) -> Result<()> {
        let (shared, epoch) = (&*context.shared, parts[0].epoch);
        let (layout, before) = self.claimed.clone().ok_or_else(Error::echo)?;
        if epoch <= before.marker.epoch {
            return Ok(());
        }
        let mut after = before;
        after.marker.epoch = epoch;
        let markers = Markers::beside(&layout);
        let is_due = self.session.call(shared, move |connection| {
            connection.begin()?;
            match markers.lock(connection)? {
                Some(found) if found == before => markers.set(connection, after).map(|()| true),
                // The last try was committed, though its answer never came.
                Some(found) if found == after => connection.run("ROLLBACK").map(|()| false),
                _ => Err(Error::output(
                    "its marker has changed under this job: another job has taken it over, \
                     or the database has lost commits. Run the job again to learn which",
                )),
            }
        })?;
        if is_due {
            let mut filling = Filling::new(&mut self.session, context);
            for part in parts {
                for lot in Lot::read_part(context, part)? {
                    let target = lot.target(&layout);
                    filling.write(
                        target.map_err(|error| error.at(self.request.table.place()))?,
                        lot,
                    )?;
                }
            }
            let (refused, id) = (filling.finish()?, PartId { epoch, number: 0 });
            if refused.is_empty() {
                context.withdraw_refusals(id)?;
            } else {
                lock(&shared.published).refusals.insert(context.step, epoch);
                context.refuse(id, refused)?;
            }
            self.session.call(shared, |connection| connection.commit())?;
        }
        self.claimed = Some((layout, after));
        Ok(())
    }
}

fn has_rows(connection: &mut dyn Connection, layout: &Layout) -> Result<bool> {
    let sql = format!("SELECT 'row' FROM {} LIMIT 1", layout.quoted());
    Ok(!connection.query(&sql, &[])?.is_empty())
}

impl Outlet for Publisher {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn check(&mut self, context: &SinkContext) -> Result<()> {
        let binding = Binding::of(&context.shared, context.step, &self.request)?;
        let (found, has_rows) = self.session.call(&context.shared, move |connection| {
            let has_rows = binding.exists && has_rows(connection, &binding.layout)?;
            Ok((Markers::beside(&binding.layout).read(connection)?, has_rows))
        })?;
        plan_takeover(context, &self.request, found, has_rows).map(drop)
    }

    fn open(&mut self, context: &SinkContext) -> Result<()> {
        let shared = &*context.shared;
        let binding = Binding::of(shared, context.step, &self.request)?;
        let (layout, found, has_rows) = self.session.call(shared, move |connection| {
            let mut layout = binding.layout.clone();
            if !binding.exists {
                connection.run(&layout.creation()?)?;
                let created = connection.describe(layout.schema.as_deref(), &layout.name)?;
                layout = created.ok_or_else(|| Error::output("it cannot be created"))?;
            }
            let markers = Markers::beside(&layout);
            markers.create(connection)?;
            connection.begin()?;
            let (found, has_rows) = (markers.lock(connection)?, has_rows(connection, &layout)?);
            Ok((layout, found, has_rows))
        })?;
        // The marker may have moved since the check, so this decides again, under its lock.
        let takeover = plan_takeover(context, &self.request, found, has_rows);
        let takeover = takeover.inspect_err(|_| self.session.close())?;
        let (markers, table, owner) = (Markers::beside(&layout), layout.quoted(), takeover.owner);
        self.session.call(shared, move |connection| {
            if takeover.empties {
                connection.run(&format!("DELETE FROM {table}"))?;
            }
            markers.set(connection, owner)?;
            connection.commit()
        })?;
        takeover.notice.iter().for_each(|notice| shared.notify(notice));
        self.claimed = Some((layout, owner));
        Ok(())
    }

    fn publish(&mut self, context: &SinkContext, parts: &[PartRecord]) -> Result<()> {
        // A failure anywhere ends the transaction, so each try starts from the first part.
        context.shared.patiently(&context.place(), || {
            self.write_epoch(context, parts).inspect_err(|_| self.session.close())
        })
    }

    fn discard_uncommitted(&mut self) -> Result<()> {
        Ok(())
    }
}
