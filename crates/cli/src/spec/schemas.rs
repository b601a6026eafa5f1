//! The schemas of streams, tables and keys.

use forebay::Result;

use super::document::{At, Section};
use super::keep;
use crate::rows::{Column, KeySchema, Kind, Schema, Stream};

const TYPES: [(&str, Kind); 19] = [
    ("int8", Kind::Int(8)),
    ("int16", Kind::Int(16)),
    ("int32", Kind::Int(32)),
    ("int64", Kind::Int(64)),
    ("uint8", Kind::Uint(8)),
    ("uint16", Kind::Uint(16)),
    ("uint32", Kind::Uint(32)),
    ("uint64", Kind::Uint(64)),
    ("float", Kind::Double),
    ("double", Kind::Double),
    ("boolean", Kind::Bool),
    ("string", Kind::String),
    ("utf8", Kind::Utf8),
    ("any", Kind::Any),
    ("date", Kind::Uint(16)),
    ("datetime", Kind::Uint(32)),
    ("timestamp", Kind::Uint(64)),
    ("interval", Kind::Int(64)),
    ("timestamp64", Kind::Time),
];

pub fn streams(spec: &Section<'_>, is_extended: bool) -> Result<Vec<&'static Stream>> {
    let read = |(number, (name, at)): (usize, (&str, At<'_>))| {
        let schema = schema(at.section(&["schema"], &[])?.need("schema")?, is_extended)?;
        Ok(stream(name, name, number, schema))
    };
    spec.by_id("streams")?.into_iter().enumerate().map(read).collect()
}

pub fn stream(name: &str, unique_name: &str, number: usize, schema: Schema) -> &'static Stream {
    let (name, unique_name) = (name.into(), unique_name.into());
    keep(Stream { name, unique_name, number, column_names: schema.names(), schema })
}

pub fn schema(at: &At<'_>, is_extended: bool) -> Result<Schema> {
    let columns = columns(at, is_extended)?;
    if let Some(expression) = columns.iter().find_map(|(_, section)| section.get("expression")) {
        return Err(expression.unsupported("a computed column here", "Only a key may have one"));
    }
    Ok(Schema(columns.into_iter().map(|(column, _)| column).collect()))
}

/// A table's columns without those of its key, which the schema may list or not.
pub fn value_columns(at: &At<'_>, key: &KeySchema, is_extended: bool) -> Result<Schema> {
    let mut values = Vec::new();
    for (column, section) in columns(at, is_extended)? {
        match section.get("expression") {
            _ if key.all.position(column.name).is_some() => {}
            Some(at) => return Err(at.unsupported("a computed column here", "Leave it out")),
            // A key without a row has one of nulls.
            None => values.push(Column { required: false, ..column }),
        }
    }
    if values.is_empty() {
        return Err(at.mistake("it has no column beside the key's"));
    }
    Ok(Schema(values))
}

fn columns<'a>(at: &At<'a>, is_extended: bool) -> Result<Vec<(Column, Section<'a>)>> {
    let mut columns: Vec<(Column, Section<'_>)> = Vec::new();
    for item in at.items()? {
        let known = ["name", "type", "type_v3", "required", "expression"];
        let section = item.section(&known, &["sort_order", "group", "lock"])?;
        let name = section.need("name")?.text()?;
        if columns.iter().any(|(other, _)| other.name == name) {
            return Err(item.mistake(format_args!("two columns are named {name:?}")));
        }
        let (type_name, required) = match section.get("type_v3") {
            Some(at) => type_v3(at)?,
            None => {
                (section.need("type")?.clone(), section.read("required", At::flag)? == Some(true))
            }
        };
        let (type_name, kind) = match type_name.text()? {
            "bool" => ("boolean", Kind::Bool),
            "yson" => ("any", Kind::Any),
            "string" if is_extended => ("string", Kind::Bytes),
            _ => type_name.choice(&TYPES.map(|entry| (entry.0, entry)))?,
        };
        let name = keep(name.to_owned()).as_str();
        columns.push((Column { name, kind, type_name, required }, section));
    }
    Ok(columns)
}

/// The name of a plain or optional type, and whether it is required.
fn type_v3<'a>(at: &At<'a>) -> Result<(At<'a>, bool)> {
    let name = |at: &At<'a>| at.near("type_name");
    match name(at).text()? {
        "optional" => Ok((name(&at.near("item")), false)),
        _ => Ok((name(at), true)),
    }
}

/// Reads `group_by_schema`, whose plain columns every input must have.
pub fn key(at: &At<'_>, inputs: &[&Stream], is_extended: bool) -> Result<KeySchema> {
    let columns = columns(at, is_extended)?;
    let mut key = KeySchema::default();
    for (column, section) in columns.iter().filter(|(_, it)| it.get("expression").is_none()) {
        if matches!(column.kind, Kind::Double | Kind::Any) {
            let what = format_args!("a key column of type {}", column.type_name);
            return Err(section.at.unsupported(what, "Key by integers, booleans or strings"));
        }
        for input in inputs {
            check_has(input, column).map_err(|cause| section.at.mistake(cause))?;
        }
        key.plain.0.push(column.clone());
    }
    for (column, section) in &columns {
        key.origins.push(match section.get("expression") {
            None => Ok(key.origins.iter().flatten().count()),
            Some(_) if column.kind != Kind::Uint(64) => {
                return Err(section.at.mistake("a computed column must be a uint64"));
            }
            Some(expression) => Err(hashed_columns(expression, &key.plain)?),
        });
        key.all.0.push(column.clone());
    }
    Ok(key)
}

/// Whether a stream has a column of this name and type.
pub fn check_has(stream: &Stream, column: &Column) -> Result<(), String> {
    let (name, schema) = (column.name, &stream.schema);
    match schema.position(name).map(|place| &schema.0[place]) {
        Some(found) if found.kind == column.kind => Ok(()),
        Some(found) => Err(format!(
            "the column {name:?} is {} here, and {} in the stream {:?}",
            column.type_name, found.type_name, stream.name
        )),
        None => Err(format!(
            "the stream {:?} has no column {name:?}. It has {}",
            stream.name,
            schema.names().join(", ")
        )),
    }
}

fn hashed_columns(expression: &At<'_>, plain: &Schema) -> Result<Vec<usize>> {
    let text = expression.text()?;
    let unsupported = || {
        let what = format_args!("the expression {text:?}");
        expression.unsupported(what, "It has farm_hash of the key's other columns")
    };
    let call = text.trim().strip_prefix("farm_hash").ok_or_else(unsupported)?;
    let arguments = call.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let place = |name: &str| plain.position(name.trim().trim_matches(['[', ']']));
    let places = arguments.and_then(|names| names.split(',').map(place).collect());
    places.ok_or_else(unsupported)
}
