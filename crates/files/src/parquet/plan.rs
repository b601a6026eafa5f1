//! Which of a file's columns the job reads, and how they nest.

use std::ops::Range;

use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::meaning::Meaning;
use crate::error::quoted;
use crate::parsing::{columns_for, keys_for};
use crate::rules::Rules;

pub(super) struct Plan {
    /// The top-level columns that are read, under the names that the record type knows them by.
    pub fields: Vec<(String, Part)>,
    pub leaves: Vec<Leaf>,
    /// All top-level columns.
    pub columns: Vec<String>,
    /// How many leaves the file has.
    pub width: usize,
}

/// A column of plain values.
pub(super) struct Leaf {
    /// Its place among the file's.
    pub column: usize,
    pub name: String,
    pub meaning: Meaning,
    pub levels: Levels,
}

/// How many optional or repeated fields enclose a value, and how many of those are repeated.
#[derive(Clone, Copy, Default)]
pub(super) struct Levels {
    pub definition: i16,
    pub repetition: i16,
}

pub(super) struct Part {
    /// Those that it is made of. There is at least one.
    pub leaves: Range<usize>,
    pub form: Form,
}

pub(super) enum Form {
    Leaf,
    Optional(Levels, Box<Part>),
    Struct(Vec<(String, Part)>),
    List(Levels, Box<Part>),
    Map(Levels, Box<(Part, Part)>),
}

impl Levels {
    pub fn optional(self) -> Self {
        Self { definition: self.definition + 1, ..self }
    }

    pub fn repeated(self) -> Self {
        Self { repetition: self.repetition + 1, ..self.optional() }
    }
}

impl Plan {
    pub fn new(schema: &SchemaDescriptor, rules: &Rules) -> Result<Self, String> {
        let Type::GroupType { fields: roots, .. } = schema.root_schema() else {
            return Err("it has no columns. Leave it out with --exclude".into());
        };
        let columns: Vec<String> = roots.iter().map(|root| root.name().into()).collect();
        let wanted = rules.options.fields;
        if let Some(field) = wanted.iter().find(|field| columns_for(field, &columns).len() > 1) {
            return Err(format!("several columns could be {}. Rename all but one", quoted(field)));
        }
        let mut planner = Planner { schema, rules, leaves: Vec::new(), next_column: 0 };
        let mut fields = Vec::new();
        for key in keys_for(wanted, &columns) {
            planner.next_column = (planner.next_column..schema.num_columns())
                .find(|leaf| schema.get_column_root_idx(*leaf) >= key.column)
                .unwrap_or(schema.num_columns());
            let part = planner.field(&roots[key.column], Levels::default(), 1);
            let part = part.map_err(|cause| format!("column {} {cause}", quoted(&key.name)))?;
            fields.push((key.name, part));
        }
        Ok(Self { fields, leaves: planner.leaves, columns, width: schema.num_columns() })
    }
}

struct Planner<'a> {
    schema: &'a SchemaDescriptor,
    rules: &'a Rules,
    leaves: Vec<Leaf>,
    next_column: usize,
}

type Planned<T = Part> = Result<T, String>;

const EMPTY: &str = "has a group with no fields. Write the file without that column";

fn repetition_of(field: &Type) -> Repetition {
    let info = field.get_basic_info();
    if info.has_repetition() { info.repetition() } else { Repetition::REQUIRED }
}

impl Planner<'_> {
    fn part(&mut self, form: impl FnOnce(&mut Self) -> Planned<Form>) -> Planned {
        let start = self.leaves.len();
        let form = form(self)?;
        let leaves = start..self.leaves.len();
        if leaves.is_empty() { Err(EMPTY.into()) } else { Ok(Part { leaves, form }) }
    }

    fn field(&mut self, field: &Type, outer: Levels, depth: usize) -> Planned {
        let (levels, wrap): (_, fn(_, _) -> Form) = match repetition_of(field) {
            Repetition::REQUIRED => return self.content(field, outer, depth),
            Repetition::OPTIONAL => (outer.optional(), Form::Optional),
            Repetition::REPEATED => (outer.repeated(), Form::List),
        };
        self.part(|planner| Ok(wrap(levels, planner.content(field, levels, depth)?.into())))
    }

    /// One value of a field, however often it occurs.
    fn content(&mut self, field: &Type, levels: Levels, depth: usize) -> Planned {
        self.part(|planner| match field {
            Type::PrimitiveType { .. } => planner.leaf(levels),
            _ if depth >= planner.rules.max_depth => {
                Err(format!("is nested more than {depth} deep. To allow more, raise --max-depth"))
            }
            Type::GroupType { .. } => planner.group(field, levels, depth + 1),
        })
    }

    fn leaf(&mut self, levels: Levels) -> Planned<Form> {
        let described = self.schema.columns().get(self.next_column).ok_or(EMPTY)?;
        let (name, meaning) = (described.path().string(), Meaning::of(described));
        self.leaves.push(Leaf { column: self.next_column, name, meaning, levels });
        self.next_column += 1;
        Ok(Form::Leaf)
    }

    fn group(&mut self, group: &Type, levels: Levels, depth: usize) -> Planned<Form> {
        let inner = levels.repeated();
        if let [entry] = group.get_fields()
            && repetition_of(entry) == Repetition::REPEATED
        {
            let members = if entry.is_group() { entry.get_fields() } else { &[] };
            // Older writers have no group round a list's element, and the format's rules for them
            // go by these names.
            let is_element = entry.name() == "array"
                || entry.name() == format!("{}_tuple", group.name())
                || members.iter().any(|member| repetition_of(member) == Repetition::REPEATED);
            match (group.get_basic_info().converted_type(), members) {
                (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [key, value]) => {
                    let pair = (self.field(key, inner, depth)?, self.field(value, inner, depth)?);
                    return Ok(Form::Map(inner, pair.into()));
                }
                (ConvertedType::LIST | ConvertedType::MAP, [item]) if !is_element => {
                    return Ok(Form::List(inner, self.field(item, inner, depth)?.into()));
                }
                (ConvertedType::LIST, _) => {
                    return Ok(Form::List(inner, self.content(entry, inner, depth)?.into()));
                }
                _ => {}
            }
        }
        let member = |field: &std::sync::Arc<Type>| {
            Ok((field.name().to_owned(), self.field(field, levels, depth)?))
        };
        Ok(Form::Struct(group.get_fields().iter().map(member).collect::<Planned<_>>()?))
    }
}
