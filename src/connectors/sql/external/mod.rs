//! External state: a keyed step's rows in the user's own tables.
//!
//! Each table is a step of its own beside the keyed one, named after both. It holds the cache,
//! and for an owned table it is the sink that publishes the changed rows.

pub(super) mod access;
mod cache;
mod pending;

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use forebay_value::{Native, Shape};
use serde::de::DeserializeOwned;

use self::cache::{Cache, Origin};
use self::pending::{PENDING, Pending};
use super::binding::Binding;
use super::database::Table;
use super::fields::Fields;
use super::plan::{Request, Role};
use super::publisher::Publisher;
use crate::commit::catalog::{StateDeclaration, StateKind, StepDeclaration, StepKind};
use crate::runtime::round::{Node, Round};
use crate::state::external::External;
use crate::state::journal::Durable;
use crate::{Data, Error, ErrorKind, Job, KeyedStream, Result};

impl<K: Data, T: Data> KeyedStream<K, T> {
    /// Keeps a row of `table` for each key, which the step opens with
    /// [`Context::external_state`](crate::Context::external_state). The name begins with `/`.
    ///
    /// The job knows the columns that are `R`'s fields, and leaves all others alone.
    pub fn external_state<R: DeserializeOwned>(self, name: &str, table: Table) -> Self {
        self.with_table(name, table, Fields::of::<R>(), None)
    }

    /// Lets the step read each key's row of `table` with
    /// [`Context::joined_state`](crate::Context::joined_state). The name begins with `/`.
    ///
    /// A row, or the lack of one, is read again once it is older than `fresh_for`.
    pub fn joined_state<R: DeserializeOwned>(
        self,
        name: &str,
        table: Table,
        fresh_for: Duration,
    ) -> Self {
        self.with_table(name, table, Fields::of::<R>(), Some(fresh_for))
    }

    fn with_table(
        mut self,
        name: &str,
        table: Table,
        row: Fields,
        fresh_for: Option<Duration>,
    ) -> Self {
        let earlier = self.external.as_deref().map_or(&[][..], Tables::of);
        let role = if fresh_for.is_some() { Role::Joined } else { Role::Owned };
        let request = Request { table, role, row, key: Fields::Unknown };
        let declared = Declared { name: name.into(), request, fresh_for, cache: OnceCell::new() };
        let mut graph = self.stream.job.graph.borrow_mut();
        if let Err(mistake) = check_name(name) {
            graph.complain(mistake);
        } else if earlier.iter().any(|other| other.name == name) {
            graph.complain(format_args!(
                "a step has two tables named {name:?}. Give each its own name"
            ));
        } else if self.local && role == Role::Owned {
            graph.complain(format_args!(
                "the external state {name:?} needs key_by: with a local key, several workers would write one row"
            ));
        }
        drop(graph);
        let all = earlier.iter().cloned().chain([Rc::new(declared)]).collect();
        self.external = Some(Rc::new(Tables(all)));
        self
    }
}

fn check_name(name: &str) -> Result<()> {
    if name.len() > 1 && name.starts_with('/') {
        return Ok(());
    }
    Err(Error::of(
        ErrorKind::MalformedName,
        format_args!(
            "{name:?} is no name for external state. Such a name begins with /, as \"/totals\" does"
        ),
    ))
}

struct Declared {
    name: String,
    request: Request,
    /// Set for a joined table.
    fresh_for: Option<Duration>,
    cache: OnceCell<Rc<RefCell<Cache>>>,
}

/// A step's tables on one worker.
struct Tables(Vec<Rc<Declared>>);

impl Tables {
    fn of(external: &dyn External) -> &[Rc<Declared>] {
        (external as &dyn Any).downcast_ref::<Self>().map_or(&[], |tables| &tables.0)
    }

    fn caches(&self) -> impl Iterator<Item = &Rc<RefCell<Cache>>> {
        self.0.iter().filter_map(|declared| declared.cache.get())
    }

    fn open<'a>(
        external: Option<&'a dyn External>,
        name: &str,
        role: Role,
    ) -> Result<&'a RefCell<Cache>> {
        let all = external.map_or(&[][..], Self::of);
        let named = all.iter().find(|declared| declared.name == name);
        if let Some(cache) =
            named.filter(|named| named.request.role == role).and_then(|named| named.cache.get())
        {
            return Ok(cache);
        }
        check_name(name)?;
        let (kind, other) =
            if role == Role::Owned { ("external", "joined") } else { ("joined", "external") };
        let known = all.iter().filter(|declared| declared.request.role == role);
        let known = Vec::from_iter(known.map(|declared| &declared.name));
        let way_out = match named {
            Some(_) => format!("That name is of {other} state, so open it with {other}_state"),
            None => format!("Declare it with KeyedStream::{kind}_state"),
        };
        Err(Error::of(
            ErrorKind::UndeclaredName,
            format_args!(
                "the step has no {kind} state named {name:?}. It has {known:?}. {way_out}"
            ),
        ))
    }
}

impl External for Tables {
    fn attach(&self, job: &Job, step: &str, key: &Shape) {
        for declared in self.0.iter().cloned() {
            let name = format!("{step}{}", declared.name);
            let request = Request { key: Fields::of_shape(key), ..declared.request.clone() };
            let stand_in =
                job.scripts.as_ref().map(|scripts| scripts.tables.named(&request.table.name));
            if request.role == Role::Owned {
                let states = vec![StateDeclaration::new::<(), Native>(PENDING, StateKind::Value)];
                job.declare(StepDeclaration {
                    states,
                    ..StepDeclaration::new(&name, StepKind::Sink)
                });
                job.graph.borrow_mut().outlets.push(match stand_in.clone() {
                    Some(stand_in) => (name.clone(), Box::new(stand_in)),
                    None => (name.clone(), Box::new(Publisher::new(request.clone()))),
                });
            } else {
                job.declare(StepDeclaration::new(&name, StepKind::Stateless));
            }
            job.add_node(&name, Vec::new(), move |opening| {
                let origin = match stand_in {
                    Some(stand_in) => Origin::StandIn(stand_in.plan(&request)?, stand_in),
                    None => Origin::Database(Binding::at_opening(opening, &request)?),
                };
                let pending =
                    (request.role == Role::Owned).then(|| Pending::open(opening)).transpose()?;
                let cache = Cache::new(opening.step.clone(), origin, pending, declared.fresh_for);
                Ok(CacheNode(declared.cache.get_or_init(|| Rc::new(RefCell::new(cache))).clone()))
            });
        }
    }

    fn holds(&self, key: &[u8]) -> bool {
        self.caches().all(|cache| cache.borrow().holds(key))
    }

    fn fetch(&self, keys: &[&[u8]]) -> Result<()> {
        self.caches().try_for_each(|cache| cache.borrow_mut().fetch(keys))
    }

    fn settle(&self, keep: bool) {
        self.caches().for_each(|cache| cache.borrow_mut().settle(keep));
    }
}

/// Gives a cache its part in rounds, commits and the memory budget. It runs before the keyed step.
struct CacheNode(Rc<RefCell<Cache>>);

impl Node for CacheNode {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()> {
        let mut cache = self.0.borrow_mut();
        cache.now = round.orders.now;
        cache.await_refusals()
    }

    fn caches(&mut self, visit: &mut dyn FnMut(&mut dyn Durable)) {
        visit(&mut *self.0.borrow_mut());
    }
}
