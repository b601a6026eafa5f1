//! Writes a literal. Serde cannot carry a label that is known only at run time.

use super::{encode, tag};
use crate::nesting::Nesting;
use crate::{Error, Literal};

pub(crate) fn put_literal(
    value: &Literal,
    out: &mut Vec<u8>,
    nesting: &mut Nesting,
) -> Result<(), Error> {
    let mut within = |part: &Literal, out: &mut Vec<u8>| {
        nesting.enter()?;
        put_literal(part, out, nesting).map(|()| nesting.leave())
    };
    match value {
        Literal::Some(content) => {
            out.push(tag::SOME);
            return within(content, out);
        }
        Literal::Labelled(label, content) => {
            out.push(tag::LABEL);
            encode(label, out)?;
            return within(content, out);
        }
        Literal::List(items) => {
            out.push(tag::LIST);
            items.iter().try_for_each(|item| within(item, out))?;
        }
        Literal::Map(entries) => {
            out.push(tag::MAP);
            for (key, value) in entries {
                within(key, out)?;
                within(value, out)?;
            }
        }
        Literal::Single(number) => return encode(number, out),
        scalar => return encode(&scalar.to_scalar()?, out),
    }
    out.push(tag::END);
    Ok(())
}
