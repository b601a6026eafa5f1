//! Matches a job's row and key types to a table's columns, and refuses what does not fit.

use forebay_value::Value;

use super::connection::{Row, Target, names};
use super::database::Table;
use super::fields::{Fields, Type};
use super::layout::{Column, Kind, Layout, position};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Append,
    Upsert,
    /// An upsert if the rows have the table's primary key, and else an append.
    ByTable,
    Owned,
    Joined,
}

/// What a job wants of a table.
#[derive(Clone)]
pub(crate) struct Request {
    pub table: Table,
    pub role: Role,
    pub row: Fields,
    /// The step's key, for external state.
    pub key: Fields,
}

/// The columns that the job knows. The first `keys` identify a row.
pub(crate) struct Plan {
    pub columns: Vec<Column>,
    pub keys: usize,
    /// The job's name for each column, if its row type has that column.
    pub(super) fields: Vec<Option<String>>,
    /// All names of the fields that have aliases, each with its column.
    aliases: Vec<(String, usize)>,
    /// For a row that is a tuple or one value, the column of each part.
    by_position: Vec<usize>,
    /// For external state, the column of each part of the step's key.
    key_parts: Vec<(usize, Type)>,
    key_is_list: bool,
    /// Whether a row that lacks one of the columns means null by that.
    pub(super) is_fixed: bool,
}

impl Role {
    pub fn is_sink(self) -> bool {
        !matches!(self, Self::Owned | Self::Joined)
    }
}

impl Plan {
    /// How the key columns of a [`stand_in`](Self::stand_in) begin, if nothing names them.
    pub const UNNAMED_KEY: &str = "$key";

    pub(super) fn new(request: &Request, layout: &Layout) -> Result<Self> {
        let (writes, wanted) = (request.role != Role::Joined, wanted_columns(request, layout)?);
        let mut columns = key_columns(request, layout, &wanted)?;
        let keys = columns.len();
        let (mut fields, mut by_position) = (vec![None; keys], Vec::new());
        for (name, column, field) in wanted {
            column.check_fit(field, writes)?;
            let index =
                position(&columns, &column.name).filter(|n| columns[*n].name == column.name);
            let index = index.unwrap_or_else(|| {
                columns.push(column.clone());
                fields.push(None);
                columns.len() - 1
            });
            if fields[index].replace(name).is_some() {
                return Err(unfit(column, "is named twice. Give each field a column of its own"));
            }
            by_position.push(index);
        }
        let mut aliases = Vec::new();
        if let Fields::Named(named) = &request.row {
            for ((names, _), index) in
                named.iter().zip(&by_position).filter(|(it, _)| it.0.len() > 1)
            {
                aliases.extend(names.iter().map(|name| (name.clone(), *index)));
            }
        }
        let is_fixed = !matches!(request.row, Fields::Unknown) || !request.table.columns.is_empty();
        let (key_parts, key_is_list) = match request.role.is_sink() {
            true => Default::default(),
            false => key_parts(&request.key, &columns[..keys])?,
        };
        let plan =
            Self { columns, keys, fields, aliases, by_position, key_parts, key_is_list, is_fixed };
        if writes {
            plan.check_writable(request.role, layout)?;
        }
        Ok(plan)
    }

    fn check_writable(&self, role: Role, layout: &Layout) -> Result<()> {
        if layout.is_view && role != Role::Append && self.keys > 0 {
            return Err(Error::output("it is a view. Name a table"));
        }
        let key = &self.columns[..self.keys];
        let is_key = |unique: &Vec<String>| {
            unique.len() == key.len() && key.iter().all(|column| unique.contains(&column.name))
        };
        if !key.is_empty() && !layout.unique.iter().any(is_key) {
            return Err(Error::output(format_args!(
                "nothing keeps its key ({}) unique. Make that its primary key, or add a unique index",
                names(key)
            )));
        }
        if let Some(column) = key.iter().find(|column| column.folds && role == Role::Owned) {
            let cause = "takes different texts as equal, so two keys could share a row. \
                         Make it plain text, and fold the case in the job's key";
            return Err(unfit(column, cause));
        }
        for column in &layout.columns {
            let is_written = self.columns.iter().any(|known| known.name == column.name);
            if is_written && column.generated {
                return Err(unfit(column, "is generated, so the job cannot write it"));
            }
            if !is_written && column.not_null && !column.has_default && !column.generated {
                let cause = "needs a value in each new row, and the job has none for it. \
                             Give it a default, or allow null";
                return Err(unfit(column, cause));
            }
        }
        Ok(())
    }

    pub(super) fn target(&self, layout: &Layout) -> Target {
        Target { table: layout.quoted(), columns: self.columns.clone(), keys: self.keys }
    }

    pub(super) fn find(&self, name: &str) -> Result<usize> {
        let by_field = self.fields.iter().position(|field| field.as_deref() == Some(name));
        let by_alias = || self.aliases.iter().find(|(alias, _)| alias == name).map(|it| it.1);
        by_field.or_else(by_alias).or_else(|| position(&self.columns, name)).ok_or_else(|| {
            let known = names(&self.columns);
            Error::refused(format_args!("the job knows no column {name:?}. It knows {known}"))
        })
    }

    /// A row's values, not yet converted, each in the place of its column.
    pub(crate) fn spread(&self, row: Value) -> Result<Vec<Option<Value>>> {
        let mut values = vec![None; self.columns.len()];
        let parts = match row {
            Value::Map(entries) => {
                for (name, value) in entries {
                    let name = if let Value::Text(name) = name { name } else { name.to_string() };
                    values[self.find(&name)?] = Some(value);
                }
                return Ok(values);
            }
            Value::Null if self.by_position.is_empty() => Vec::new(),
            Value::List(parts) if parts.len() == self.by_position.len() && parts.len() > 1 => parts,
            single if self.by_position.len() == 1 => vec![single],
            other => {
                let known = names(&self.columns);
                return Err(Error::refused(format_args!("{other} is not a row of {known}")));
            }
        };
        self.by_position.iter().zip(parts).for_each(|(index, part)| values[*index] = Some(part));
        Ok(values)
    }

    /// The cells of a step's key. Where the job `writes`, no two keys get the same.
    pub(crate) fn key_cells(&self, key: Value, writes: bool) -> Result<Row> {
        let parts = match key {
            Value::List(parts) if self.key_is_list => parts,
            single => vec![single],
        };
        if parts.len() != self.keys {
            let key = names(&self.columns[..self.keys]);
            return Err(Error::refused(format_args!("the key is not one value for each of {key}")));
        }
        let mut cells = vec![Value::Null; self.keys];
        for (part, &(index, field)) in parts.into_iter().zip(&self.key_parts) {
            let column = &self.columns[index];
            let cell = column.key_cell(part.clone())?;
            let is_respelled = match (&part, &cell) {
                _ if column.kind == Kind::Json => false,
                (Value::Text(text), Value::Uuid(uuid)) => *text != uuid.to_string(),
                (Value::Text(text), Value::Time(time)) => *text != time.to_string(),
                (Value::Text(_), _) => part != cell,
                (Value::Int(_) | Value::Bool(_), _) => field == Type::Any && part != cell,
                _ => false,
            };
            if writes && is_respelled {
                return Err(Error::refused(format_args!(
                    "column {:?} would hold the key {part} as {cell}, like another key",
                    column.name
                )));
            }
            cells[index] = cell;
        }
        Ok(cells)
    }

    /// For the test rig, which has no table to ask: columns that take any value.
    pub(crate) fn stand_in(request: &Request) -> Result<Self> {
        let Request { table, row, key, .. } = request;
        let first_names = |fields: &[(Vec<String>, Type)]| {
            Vec::from_iter(fields.iter().map(|(names, _)| names[0].clone()))
        };
        let numbered =
            |count: usize| (1..=count).map(|n| format!("{} {n}", Self::UNNAMED_KEY)).collect();
        let primary_key = match key {
            _ if !table.key.is_empty() => table.key.clone(),
            Fields::Named(fields) => first_names(fields),
            Fields::Tuple(parts) => numbered(parts.len()),
            _ => numbered(1),
        };
        let rest = if let Fields::Named(fields) = row {
            first_names(fields)
        } else {
            table.columns.clone()
        };
        let all = primary_key.iter().chain(rest.iter().filter(|name| !primary_key.contains(name)));
        let column =
            |name: &String| Column::new(name, Kind::Exact, table.database.0.dialect, "any");
        let (columns, unique) = (all.map(column).collect(), vec![primary_key.clone()]);
        let name = table.name.clone();
        Self::new(
            request,
            &Layout { schema: None, name, is_view: false, columns, primary_key, unique },
        )
    }
}

fn unfit(column: &Column, cause: &str) -> Error {
    Error::output(format_args!("column {:?} {cause}", column.name))
}

type Wanted<'a> = Vec<(String, &'a Column, Type)>;

/// The row type's fields, each with its column.
fn wanted_columns<'a>(request: &Request, layout: &'a Layout) -> Result<Wanted<'a>> {
    let Request { table, role, row, .. } = request;
    let types = match row {
        Fields::Named(fields) => {
            let find = |(names, field): &(Vec<String>, Type)| {
                let name =
                    names.iter().find(|name| layout.column(name).is_ok()).unwrap_or(&names[0]);
                Ok((name.clone(), layout.column(name)?, *field))
            };
            return fields.iter().map(find).collect();
        }
        Fields::Unknown => None,
        _ if !role.is_sink() => {
            return Err(Error::usage("its row type must be a struct, or Value for any columns"));
        }
        Fields::Tuple(types) => Some(types.clone()),
        Fields::Single(field) => Some(vec![*field]),
    };
    let columns: Vec<&Column> = match &table.columns[..] {
        [] => layout.columns.iter().filter(|c| !c.generated || *role == Role::Joined).collect(),
        named => named.iter().map(|name| layout.column(name)).collect::<Result<_>>()?,
    };
    let types = types.unwrap_or_else(|| vec![Type::Any; columns.len()]);
    if types.len() != columns.len() {
        return Err(Error::output(format_args!(
            "the job's rows have {} values with no names, for {} columns. \
             Write structs, or name the columns with Table::columns",
            types.len(),
            columns.len()
        )));
    }
    Ok(columns.into_iter().zip(types).map(|(c, field)| (c.name.clone(), c, field)).collect())
}

fn key_columns(request: &Request, layout: &Layout, wanted: &Wanted<'_>) -> Result<Vec<Column>> {
    let Request { table, role, row, .. } = request;
    let key = if table.key.is_empty() { &layout.primary_key } else { &table.key };
    let key = key.iter().map(|name| layout.column(name).cloned()).collect::<Result<Vec<_>>>()?;
    let may_be_left_out = matches!(row, Fields::Unknown) && table.key.is_empty();
    let lacking = key.iter().find(|column| {
        wanted.iter().all(|(_, other, _)| other.name != column.name)
            || (*role == Role::ByTable && may_be_left_out && column.has_default)
    });
    match (role, lacking) {
        (Role::Append, _) => Ok(Vec::new()),
        (Role::ByTable, _) if table.key.is_empty() && (lacking.is_some() || key.is_empty()) => {
            Ok(Vec::new())
        }
        _ if key.is_empty() => {
            Err(Error::output("it has no primary key. Add one, or name the key's columns"))
        }
        (Role::Upsert | Role::ByTable, Some(column)) => {
            Err(unfit(column, "is part of the key, and the job's rows lack it"))
        }
        _ => Ok(key),
    }
}

/// A struct's fields go to the key columns of their names, and anything else goes in order.
fn key_parts(key: &Fields, columns: &[Column]) -> Result<(Vec<(usize, Type)>, bool)> {
    let in_order = |types: &[Type]| Vec::from_iter(types.iter().copied().enumerate());
    let (parts, is_list) = match key {
        Fields::Unknown => (in_order(&vec![Type::Any; columns.len()]), columns.len() > 1),
        Fields::Single(field) => (in_order(&[*field]), false),
        Fields::Tuple(types) => (in_order(types), true),
        Fields::Named(fields) => {
            let by_name = fields.iter().map(|(names, field)| {
                names.iter().find_map(|name| position(columns, name)).map(|index| (index, *field))
            });
            let types = Vec::from_iter(fields.iter().map(|(_, field)| *field));
            (by_name.collect::<Option<_>>().unwrap_or_else(|| in_order(&types)), true)
        }
    };
    if parts.len() != columns.len() {
        return Err(Error::output(format_args!(
            "its key is ({}), and the step's key has {} parts. Key the stream by those columns",
            names(columns),
            parts.len()
        )));
    }
    parts.iter().try_for_each(|(index, field)| columns[*index].check_fit(*field, true))?;
    Ok((parts, is_list))
}
