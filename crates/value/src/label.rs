//! Labels tell a language without static types which of its own types a value had.
//!
//! A label is a newtype whose name starts with `@`. Only the native encoding stores it, and only a
//! reader that asks sees it, so Rust types and [`Value`](crate::Value) read such values as plain.

/// How a label's newtype name starts.
pub const LABEL_MARK: char = '@';

/// Asked for a newtype of this name, the native decoder gives a labelled value as an enum, whose
/// variant is the label. A time, decimal or UUID comes likewise, under its reserved name.
pub const WITH_LABEL: &str = "forebay::WithLabel";

#[inline(always)]
pub(crate) fn is_label(name: &str) -> bool {
    name.starts_with(LABEL_MARK)
}
