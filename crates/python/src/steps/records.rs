//! The engine's own results, as the dataclasses of `forebay._records`.

use forebay::window::{Revision, Timing, Window};

use crate::datum::{Class, Datum};

/// Makes the objects of one of the package's dataclasses.
pub fn record<const N: usize>(
    name: &str,
    fields: [&str; N],
) -> impl Fn([Datum; N]) -> Datum + Copy + use<N> {
    let class = Class::of(&format!("forebay:{name}"), &fields);
    move |values| Datum::Record(class, values.into())
}

pub fn windows() -> impl Fn(Window<Datum, Datum>) -> Datum + Copy {
    let parts = window_parts();
    move |window| parts(window.key, (window.start, window.end), window.value)
}

pub fn window_parts() -> impl Fn(Datum, (forebay::Time, forebay::Time), Datum) -> Datum + Copy {
    let make = record("Window", ["key", "start", "end", "value"]);
    move |key, (start, end), value| {
        make([key.into_key(), Datum::Time(start), Datum::Time(end), value])
    }
}

pub fn revisions() -> impl Fn(Revision<Datum, Datum>) -> Datum {
    let make = record("Revision", ["key", "start", "end", "version", "timing", "value"]);
    move |Revision { key, start, end, version, timing, value, .. }| {
        let timing = Datum::text(match timing {
            Timing::Early => "early",
            Timing::OnTime => "on_time",
            _ => "late",
        });
        let version = Datum::integer(version.into());
        make([key.into_key(), Datum::Time(start), Datum::Time(end), version, timing, value.into()])
    }
}
