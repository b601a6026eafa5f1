//! Which changes of type the stored bytes survive.

use super::{Field, Node, Variant};
use crate::Error;

type Rule = fn(&Node, &Node) -> Result<(), Error>;

pub(super) fn reads(new: &Node, old: &Node) -> Result<(), Error> {
    use Node::*;
    match (new, old) {
        (Unknown, _) | (_, Unknown) | (Text, Char) => Ok(()),
        (Signed(new), Signed(old)) | (Unsigned(new), Unsigned(old)) | (Float(new), Float(old))
            if new >= old =>
        {
            Ok(())
        }
        (Signed(new), Unsigned(old)) if new > old => Ok(()),
        (Option(new), Option(old)) => reads(new, old),
        (Option(inner), _) if !nullable(old) => reads(inner, old),
        (List(new), List(old)) => reads(new, old).map_err(in_items),
        (List(new), Tuple(old)) => by_position(std::iter::repeat(&**new), old, reads),
        (Tuple(new), Tuple(old)) if new.len() == old.len() => by_position(new, old, reads),
        (Map(new_key, new_value), Map(old_key, old_value)) => {
            reads(new_key, old_key).map_err(|error| error.in_field("(keys)"))?;
            reads(new_value, old_value).map_err(in_items)
        }
        (Struct(new), Struct(old)) => reads_fields(new, old),
        (Enum(new), Enum(old)) => old.iter().try_for_each(|old| variant(new, old, reads).map(drop)),
        _ if new == old => Ok(()),
        _ => Err(changed(new, old)),
    }
}

/// Aliases of the stored type count as stored names, since older values may still bear them.
fn reads_fields(new: &[Field], old: &[Field]) -> Result<(), Error> {
    for stored in old {
        for name in &stored.names {
            let refuse = |cause| Err(Error::new(cause).in_field(name));
            let Some(field) = new.iter().find(|field| field.names.contains(name)) else {
                return refuse(
                    "it is stored but the new type lacks it, so its data would be lost. \
                     Keep the field, or if it was renamed give the old name in #[serde(alias)]",
                );
            };
            reads(&field.shape, &stored.shape).map_err(|error| error.in_field(name))?;
            if field.required == Some(true) && stored.required == Some(false) {
                return refuse(
                    "stored values may lack it, and it lost its default. Keep the default",
                );
            }
        }
    }
    for field in new {
        let stored =
            old.iter().filter(|old| old.names.iter().any(|name| field.names.contains(name)));
        let cause = match stored.count() {
            0 if field.required == Some(true) => {
                "it is new, so stored values lack it. Give it #[serde(default)] or make it an Option"
            }
            0 | 1 => continue,
            _ => "it would take the place of several stored fields. Keep them apart",
        };
        return Err(Error::new(cause).in_field(field.names.join("|")));
    }
    Ok(())
}

pub(super) fn same_key(new: &Node, old: &Node) -> Result<(), Error> {
    use Node::*;
    match (new, old) {
        (Unknown, _) | (_, Unknown) => Ok(()),
        (Signed(_) | Unsigned(_), Signed(_) | Unsigned(_)) | (Text | Char, Text | Char) => Ok(()),
        (Option(new), Option(old)) => same_key(new, old),
        (Option(inner), _) if !nullable(old) => same_key(inner, old),
        (List(new), List(old)) => same_key(new, old).map_err(in_items),
        (Struct(new), Struct(old)) if new.len() == old.len() => same_key_fields(new, old),
        (Enum(new), Enum(old)) => old.iter().try_for_each(|old| {
            if variant(new, old, same_key)?.names == old.names {
                return Ok(());
            }
            Err(Error::new(format_args!(
                "the names of variant `{}` changed, and a key holds its variant's name. Keep them as they were",
                old.names.join("|")
            )))
        }),
        _ => match (new, parts(new), parts(old)) {
            (_, Some(new), Some(old)) if new.len() == old.len() => by_position(new, old, same_key),
            (List(new), _, Some(old)) => by_position(std::iter::repeat(&**new), old, same_key),
            _ if new == old => Ok(()),
            _ => Err(changed(new, old)),
        },
    }
}

fn same_key_fields(new: &[Field], old: &[Field]) -> Result<(), Error> {
    for (field, stored) in new.iter().zip(old) {
        let is_stored = |field: &Field| field.names.iter().any(|name| stored.names.contains(name));
        let result = if !is_stored(field) && new.iter().any(is_stored) {
            Err(Error::new("it moved, and a key's fields go by position. Keep their order"))
        } else {
            same_key(&field.shape, &stored.shape)
        };
        result.map_err(|error| error.in_field(stored.names.join("|")))?;
    }
    Ok(())
}

/// The new variant that takes over all the names and the data of `old`.
fn variant<'a>(new: &'a [Variant], old: &Variant, rule: Rule) -> Result<&'a Variant, Error> {
    let name = old.names.join("|");
    let found = new.iter().find(|new| old.names.iter().all(|name| new.names.contains(name)));
    let found = found.ok_or_else(|| {
        Error::new(format_args!(
            "variant `{name}` is stored but the new type lacks it. Keep the variant"
        ))
    })?;
    let result = match (&found.data, &old.data) {
        (None, None) => Ok(()),
        (Some(new), Some(old)) => rule(new, old),
        _ => Err(Error::new("the variant gained or lost its data. Add another variant instead")),
    };
    result.map(|()| found).map_err(|error| error.in_field(name))
}

fn by_position<'a>(
    new: impl IntoIterator<Item = &'a Node>,
    old: impl IntoIterator<Item = &'a Node>,
    rule: Rule,
) -> Result<(), Error> {
    let mut pairs = new.into_iter().zip(old).enumerate();
    pairs.try_for_each(|(index, (new, old))| rule(new, old).map_err(|error| error.in_item(index)))
}

fn parts(node: &Node) -> Option<Vec<&Node>> {
    match node {
        Node::Tuple(items) => Some(items.iter().collect()),
        Node::Struct(fields) => Some(fields.iter().map(|field| &field.shape).collect()),
        _ => None,
    }
}

/// Whether a value may be stored as null, which an added `Option` would take for its own `None`.
fn nullable(node: &Node) -> bool {
    matches!(node, Node::Unit | Node::Option(_))
}

fn in_items(error: Error) -> Error {
    error.in_item("")
}

fn changed(new: &Node, old: &Node) -> Error {
    Error::new(format_args!("it is stored as {old} but is now {new}. Keep the stored type"))
}
