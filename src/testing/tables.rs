//! The rig's stand-ins for the tables of external and joined state. They outlive a crash.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use forebay_value::{Value, decode, decode_key, encode_key};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Rig;
use super::rig::unknown;
use super::script::encoded;
use crate::commit::manifest::PartRecord;
use crate::connectors::outlet::Outlet;
use crate::connectors::sql::part::Lot;
use crate::connectors::sql::plan::{Plan, Request};
use crate::runtime::shared::lock;
use crate::{Error, Guarantee, Result, SinkContext};

#[derive(Clone, Default)]
pub(crate) struct StandIns(Arc<Mutex<BTreeMap<String, StandIn>>>);

#[derive(Clone, Default)]
pub(crate) struct StandIn(Arc<Mutex<Content>>);

#[derive(Default)]
struct Content {
    plan: Option<Arc<Plan>>,
    /// By the encoded cells of their keys.
    rows: BTreeMap<Vec<u8>, BTreeMap<String, Value>>,
    epoch: u64,
}

impl StandIns {
    pub fn named(&self, table: &str) -> StandIn {
        lock(&self.0).entry(table.into()).or_default().clone()
    }

    /// A table, and its name for a key's row.
    fn find(&self, table: &str, key: &(impl Serialize + ?Sized)) -> Result<(StandIn, Vec<u8>)> {
        let (all, mut bytes) = (lock(&self.0), Vec::new());
        let plan = all.get(table).and_then(|stand_in| lock(&stand_in.0).plan.clone());
        let plan = plan.ok_or_else(|| unknown("table", table, all.keys()))?;
        encode_key(key, &mut bytes)?;
        Ok((all[table].clone(), encoded(&plan.key_cells(decode_key(&bytes)?, false)?)?))
    }
}

impl StandIn {
    pub fn plan(&self, request: &Request) -> Result<Arc<Plan>> {
        Ok(lock(&self.0).plan.insert(Arc::new(Plan::stand_in(request)?)).clone())
    }

    pub fn read(
        &self,
        plan: &Plan,
        keys: &[Vec<Value>],
    ) -> Result<Vec<Result<Option<Vec<Value>>, String>>> {
        let content = lock(&self.0);
        let cells = |row: &BTreeMap<String, Value>| {
            let columns = plan.columns[plan.keys..].iter();
            columns.map(|column| row.get(&column.name).cloned().unwrap_or_default()).collect()
        };
        keys.iter().map(|key| Ok(Ok(content.rows.get(&encoded(key)?).map(cells)))).collect()
    }
}

impl Outlet for StandIn {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn check(&mut self, _: &SinkContext) -> Result<()> {
        Ok(())
    }

    fn open(&mut self, _: &SinkContext) -> Result<()> {
        Ok(())
    }

    fn publish(&mut self, context: &SinkContext, parts: &[PartRecord]) -> Result<()> {
        let mut content = lock(&self.0);
        let published = std::mem::replace(&mut content.epoch, parts[0].epoch);
        for part in parts.iter().filter(|part| part.epoch > published) {
            for lot in Lot::read_part(context, part)? {
                for row in lot.rows {
                    let key = encoded(&row[..lot.keys])?;
                    if lot.deletes {
                        content.rows.remove(&key);
                    } else {
                        let cells = lot.columns.iter().cloned().zip(row);
                        let cells = cells.filter(|(name, _)| !name.starts_with(Plan::UNNAMED_KEY));
                        content.rows.entry(key).or_default().extend(cells);
                    }
                }
            }
        }
        Ok(())
    }

    fn discard_uncommitted(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Rig {
    /// Puts a row into a table of external or joined state, as another program would.
    ///
    /// The job sees it when it next reads that key: at first use, after a crash, or once a
    /// joined row is no longer fresh.
    pub fn put_row(
        &mut self,
        table: &str,
        key: &(impl Serialize + ?Sized),
        row: &impl Serialize,
    ) -> Result<()> {
        let (stand_in, key) = self.scripts.tables.find(table, key)?;
        let row = decode(&encoded(row)?).map_err(|_| Error::usage("a row is a struct or a map"))?;
        lock(&stand_in.0).rows.insert(key, row);
        Ok(())
    }

    /// Commits, and gives a key's row in a table of external or joined state.
    pub fn row<R: DeserializeOwned>(
        &mut self,
        table: &str,
        key: &(impl Serialize + ?Sized),
    ) -> Result<Option<R>> {
        self.commit_if_running()?;
        let (stand_in, key) = self.scripts.tables.find(table, key)?;
        let row = lock(&stand_in.0).rows.get(&key).map(encoded).transpose()?;
        Ok(row.map(|bytes| decode(&bytes)).transpose()?)
    }
}
