//! Lets a handler that was given many events at once set aside just one of them.

use forebay_value::encode_key;

use crate::event::Event;
use crate::runtime::guard::{Failure, OrAbandon};
use crate::runtime::step::Culprit;
use crate::{Context, Data, Result};

/// Follows `--on-error` for one of the current key's events. The call itself goes on.
#[cold]
pub(super) fn reject_event<K: Data, T: Data, O>(
    ctx: &Context<'_, K, O>,
    event: &Event<T>,
    failure: Failure,
) -> Result<()> {
    let mut key = Vec::new();
    encode_key(ctx.key(), &mut key)?;
    let culprit = Culprit { key: Some(&key), ..Culprit::event(event.stamp, Some(&event.value)) };
    ctx.step.reject(culprit, failure).or_abandon();
    Ok(())
}
