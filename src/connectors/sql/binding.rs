//! One table as all of a process's workers share it: its plan, and connections to read it by.

use std::sync::{Arc, Mutex};

use super::connection::{Dialect, Row, Target, sift};
use super::fields::Fields;
use super::layout::Layout;
use super::plan::{Plan, Request, Role};
use super::session::Session;
use crate::runtime::opening::Opening;
use crate::runtime::shared::{Shared, lock};
use crate::runtime::step::Step;
use crate::{Error, Result};

/// Workers beyond this many share connections, of which a server has few.
const MOST_READERS: usize = 4;

/// What a table has for a key: a row, none, or the reason why it cannot say.
pub(crate) type Found = Result<Option<Row>, String>;

pub(super) struct Binding {
    pub plan: Arc<Plan>,
    pub layout: Layout,
    /// If not, it is created when the job's sinks open.
    pub exists: bool,
    target: Arc<Target>,
    readers: Vec<Mutex<Session>>,
}

impl Binding {
    /// The binding of a step's table. The first to ask describes the table, and writes nothing.
    pub fn of(shared: &Shared, step: u32, request: &Request) -> Result<Arc<Self>> {
        shared.for_step(step, || Self::new(shared, request))
    }

    /// As [`of`](Self::of), waiting for a database that is away.
    pub fn at_opening(opening: &Opening<'_>, request: &Request) -> Result<Arc<Self>> {
        let step = &opening.step;
        patiently(step, || Self::of(&step.shared, step.number, request))
    }

    fn new(shared: &Shared, request: &Request) -> Result<Self> {
        let (table, is_sink) = (&request.table, request.role.is_sink());
        let are_apart = shared.processes.as_ref().is_some_and(|processes| processes.are_apart);
        if are_apart && request.role == Role::Owned && table.database.0.dialect == Dialect::Sqlite {
            return Err(Error::usage(format_args!(
                "{} is external state in SQLite, which several machines cannot share. Use PostgreSQL",
                table.place()
            )));
        }
        let (schema, name) = (table.schema.clone(), table.name.clone());
        let found = Session::new(request)
            .call(shared, move |connection| connection.describe(schema.as_deref(), &name))?;
        let exists = found.is_some();
        let layout = match (found, &request.row) {
            (Some(layout), _) => layout,
            (None, Fields::Named(fields)) if is_sink => {
                // Serde does not say which of a field's names is the one that it writes.
                if let Some((names, _)) = fields.iter().find(|(names, _)| names.len() > 1) {
                    return Err(Error::output(format_args!(
                        "{} does not exist, and a field has the names {names:?}. Create it with one of them",
                        table.place()
                    )));
                }
                let fields = fields.iter().map(|(names, field)| (&*names[0], *field));
                Layout::for_fields(table, &Vec::from_iter(fields))
            }
            (None, _) => {
                let place = table.place();
                return Err(Error::output(format_args!("{place} does not exist. Create it first")));
            }
        };
        let plan = Plan::new(request, &layout).map_err(|error| error.at(table.place()))?;
        let reader = |_| Mutex::new(Session::new(request));
        Ok(Self {
            target: Arc::new(plan.target(&layout)),
            plan: Arc::new(plan),
            readers: (0..shared.threads.min(MOST_READERS)).map(reader).collect(),
            layout,
            exists,
        })
    }

    /// Reads the rows of many keys at once, without their key columns.
    pub fn read(&self, shared: &Shared, worker: usize, keys: Arc<[Row]>) -> Result<Vec<Found>> {
        let target = self.target.clone();
        lock(&self.readers[worker % self.readers.len()]).call(shared, move |connection| {
            let (mut found, mut refused): (Vec<Found>, _) =
                (vec![Ok(None); keys.len()], Vec::new());
            let mut attempt = |first: usize, keys: &[Row]| {
                for (index, row) in connection.read(&target, keys)? {
                    let found = &mut found[first + index];
                    *found = match found {
                        Ok(None) => Ok(Some(row)),
                        _ => Err("several rows have this key".into()),
                    };
                }
                Ok(())
            };
            sift(&keys, &mut attempt, &mut |index, cause| refused.push((index, cause)))?;
            refused.into_iter().for_each(|(index, cause)| found[index] = Err(cause));
            Ok(found)
        })
    }
}

/// As [`Shared::patiently`], where the engine will put a step's name before any error.
pub(super) fn patiently<T>(step: &Step, call: impl FnMut() -> Result<T>) -> Result<T> {
    let place = step.place();
    step.shared.patiently(&place, call).map_err(|error| {
        let message = error.to_string();
        Error::of(error.kind(), message.strip_prefix(&format!("{place}: ")).unwrap_or(&message))
    })
}
