//! The sinks that append and upsert to a table, in code and as `--output` names them.

use std::rc::Rc;
use std::sync::Arc;

use super::address::Address;
use super::binding::Binding;
use super::database::{Database, Table};
use super::fields::Fields;
use super::plan::{Request, Role};
use super::publisher::Publisher;
use super::write::{Deletion, TableNode, TableWriter};
use crate::connectors::sink::{Attachment, Writable};
use crate::{Data, Error, ExistingOutput, Result};

/// Writes events of type `T` as rows, exactly once. Made by [`Table::append`] or [`Table::upsert`].
///
/// A struct's fields go to the columns of their names. If the table is missing, it is created.
#[must_use]
pub struct TableSink<T> {
    table: Table,
    role: Role,
    deletion: Deletion<T>,
}

impl Table {
    /// A sink that inserts a row for each event.
    pub fn append<T>(self) -> TableSink<T> {
        TableSink { table: self, role: Role::Append, deletion: Deletion::Never }
    }

    /// A sink that keeps each key's last row. See [`key`](Self::key).
    pub fn upsert<T>(self) -> TableSink<T> {
        TableSink { table: self, role: Role::Upsert, deletion: Deletion::Never }
    }
}

impl<T> TableSink<T> {
    /// Has an upsert delete the key's row for each event that passes the test.
    pub fn delete_if(self, test: impl Fn(&T) -> bool + 'static) -> Self {
        Self { deletion: Deletion::If(Rc::new(test)), ..self }
    }
}

impl<T: Data> Writable<T, Table> for TableSink<T> {
    fn attach(self, Attachment { job, name, node, edge, shape, .. }: Attachment<'_, T>) {
        let Self { table, role, deletion } = self;
        if role == Role::Append && !matches!(deletion, Deletion::Never) {
            let complaint =
                format_args!("step {name:?} appends, so it cannot delete. Use an upsert");
            job.graph.borrow_mut().complain(complaint);
        }
        let request = Request { table, role, row: Fields::of_shape(&shape), key: Fields::Unknown };
        let publisher = Box::new(Publisher::new(request.clone()));
        job.graph.borrow_mut().outlets.push((name.into(), publisher));
        job.add_node(name, vec![node], move |opening| {
            let binding = Binding::at_opening(opening, &request)?;
            TableNode::new(TableWriter::new(opening, binding.plan.clone()), deletion, edge)
        });
    }
}

/// Attaches the sink that a `postgres://` or `sqlite://` URL describes.
pub(crate) fn attach_url<T: Data>(url: &str, to: Attachment<'_, T>) -> Result<()> {
    let (table, role, deleting) = read_url(url, to.name).map_err(|error| error.at("--output"))?;
    TableSink { table, role, deletion: deleting.map_or(Deletion::Never, Deletion::IfNull) }
        .attach(to);
    Ok(())
}

fn read_url(url: &str, step: &str) -> Result<(Table, Role, Option<String>)> {
    let (mut name, mut schema, mut key, mut columns) =
        (step.to_owned(), None, Vec::new(), Vec::new());
    let (mut role, mut deleting, mut existing_output) = (Role::ByTable, None, None);
    let address = Address::parse(url, &mut |option, value| {
        let list = || value.split(',').map(String::from).collect();
        let wrong = |choices| Error::usage(format_args!("{option} is {choices}, not {value:?}"));
        match (option, value) {
            ("table", _) => name = value.into(),
            ("schema", _) => schema = Some(value.into()),
            ("key", _) => key = list(),
            ("columns", _) => columns = list(),
            ("delete_if_null", _) => deleting = Some(value.to_owned()),
            ("mode", "append") => role = Role::Append,
            ("mode", "upsert") => role = Role::Upsert,
            ("mode", _) => return Err(wrong("append or upsert")),
            ("existing_output", "refuse") => existing_output = Some(ExistingOutput::Refuse),
            ("existing_output", "replace") => existing_output = Some(ExistingOutput::Replace),
            ("existing_output", "append") => existing_output = Some(ExistingOutput::Append),
            ("existing_output", _) => return Err(wrong("refuse, replace or append")),
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    if role == Role::ByTable && deleting.is_some() {
        role = Role::Upsert;
    }
    let database = Database(Arc::new(address));
    Ok((Table { database, name, schema, key, columns, existing_output }, role, deleting))
}
