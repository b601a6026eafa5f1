//! Writes a literal. Serde cannot carry a variant's name that is known only at run time.

use super::{encode_key, tag, text};
use crate::nesting::Nesting;
use crate::{Error, Literal};

pub(crate) fn put_literal(
    key: &Literal,
    out: &mut Vec<u8>,
    nesting: &mut Nesting,
) -> Result<(), Error> {
    nesting.enter()?;
    match key {
        Literal::Labelled(_, content) => put_literal(content, out, nesting)?,
        Literal::Some(content) => {
            out.push(tag::SOME);
            put_literal(content, out, nesting)?;
        }
        Literal::List(items) => {
            out.push(tag::LIST);
            items.iter().try_for_each(|item| put_literal(item, out, nesting))?;
            out.push(tag::END);
        }
        Literal::Map(entries) => {
            let [(Literal::Text(name), data)] = &entries[..] else { return Err(key.unfitted()) };
            text::put(out, tag::VARIANT, name.as_bytes());
            put_literal(data, out, nesting)?;
        }
        scalar => encode_key(&scalar.to_scalar()?, out)?,
    }
    nesting.leave();
    Ok(())
}
