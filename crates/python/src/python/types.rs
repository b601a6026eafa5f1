//! A type, from the nested tuples that `forebay._types` makes of annotations.

use pyo3::prelude::*;

use crate::datum::{Class, Datum, Field, Sequence, Type};
use crate::errors::usage;

pub fn type_from_python(outline: &Bound<'_, PyAny>) -> PyResult<Type> {
    let part = |index: usize| outline.get_item(index);
    let inner = |index| Ok::<_, PyErr>(Box::new(type_from_python(&part(index)?)?));
    let all = |index| part(index)?.extract::<Vec<Bound<'_, PyAny>>>();
    Ok(match part(0)?.extract::<String>()?.as_str() {
        "any" => Type::Any,
        "bool" => Type::Bool,
        "int" => Type::Int,
        "float" => Type::Float,
        "decimal" => Type::Decimal,
        "time" => Type::Time,
        "date" => Type::Date,
        "uuid" => Type::Uuid,
        "text" => Type::Text,
        "bytes" => Type::Bytes,
        "option" => Type::Optional(inner(1)?),
        "list" => Type::Seq(
            Sequence::named(&part(2)?.extract::<String>()?).unwrap_or(Sequence::List),
            inner(1)?,
        ),
        "tuple" => Type::Tuple(all(1)?.iter().map(type_from_python).collect::<PyResult<_>>()?),
        "map" => Type::Map(inner(1)?, inner(2)?),
        "one of" => Type::OneOf(inner(1)?, part(2)?.extract()?),
        "wrapped" => Type::Wrapped(Class::wrapper(&part(2)?.extract::<String>()?), inner(1)?),
        "record" => {
            let (mut names, mut fields) = (Vec::new(), Vec::new());
            for field in all(1)? {
                let (name, kind, mut default): (String, Bound<'_, PyAny>, Vec<Datum>) =
                    field.extract()?;
                names.push(name);
                fields.push(Field { kind: type_from_python(&kind)?, default: default.pop() });
            }
            Type::Record(Class::of(&part(2)?.extract::<String>()?, &names), fields)
        }
        other => return Err(usage(format_args!("{other} is no kind of type"))),
    })
}
