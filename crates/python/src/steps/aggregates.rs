//! The built-in aggregates and sketches on data, and users' own.

use forebay::aggregate::{self, Aggregate};
use forebay::host::{Buckets, LossyCounts, Sample, Seen};
use forebay::sketch::{self, Frequent};
use forebay::{Error, Result};
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use super::getter::Getter;
use super::records::record;
use super::sums::{NO_MEAN, Total};
use crate::datum::{Class, Datum, Ordered, Ranked, Sequence};
use crate::errors::{self, to_python};

type Inner<T, A, O> = Box<dyn Aggregate<T, Accumulator = A, Output = O>>;

/// An identity and its event.
type Drawn = (Datum, Datum);

/// An aggregate, and the part of each event that it takes.
pub struct Fold(Kind, Getter);

enum Kind {
    Count,
    Sum,
    Mean,
    Extreme(Inner<Datum, Option<Ranked>, Ranked>),
    Top(Inner<Datum, Vec<Ranked>, Vec<Ranked>>),
    Distinct(Inner<Datum, Seen, u64>),
    Quantiles(Inner<f64, Buckets, Vec<f64>>),
    Lossy(Inner<Ordered, LossyCounts<Ordered>, Vec<Frequent<Ordered>>>),
    Reservoir(Inner<Drawn, Sample<Drawn>, Vec<Drawn>>),
    /// Their results are a dict of this class's fields, or else a tuple.
    Several(Vec<Fold>, Option<&'static Class>),
    Own(Py<PyAny>),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Accumulator {
    Count(u64),
    Sum(Total),
    Mean(u64, Total),
    Extreme(Option<Ranked>),
    Top(Vec<Ranked>),
    Distinct(Seen),
    Quantiles(Buckets),
    Lossy(Box<LossyCounts<Ordered>>),
    Reservoir(Sample<Drawn>),
    Several(Box<[Accumulator]>),
    /// `None` until the first event, since making it may fail.
    Own(Option<Datum>),
}

impl FromPyObject<'_, '_> for Fold {
    type Error = PyErr;

    fn extract(outline: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (name, getter, detail): (String, Getter, Bound<'_, PyAny>) = outline.extract()?;
        let ranked = |value: &Datum| Ranked(value.clone());
        let kind = match name.as_str() {
            "count" => Kind::Count,
            "sum" => Kind::Sum,
            "mean" => Kind::Mean,
            "min" => Kind::Extreme(Box::new(aggregate::min(ranked))),
            "max" => Kind::Extreme(Box::new(aggregate::max(ranked))),
            "top_k" => Kind::Top(Box::new(aggregate::top_k(detail.extract()?, ranked))),
            "distinct_count" => Kind::Distinct(Box::new(sketch::distinct_count(Datum::clone))),
            "quantiles" => {
                let quantiles = sketch::quantiles(&detail.extract::<Vec<f64>>()?, f64::clone);
                Kind::Quantiles(Box::new(quantiles.map_err(to_python)?))
            }
            "lossy_counts" => {
                let counts = sketch::lossy_counts(detail.extract()?, Ordered::clone);
                Kind::Lossy(Box::new(counts.map_err(to_python)?))
            }
            "reservoir" => {
                let identity = |(identity, _): &Drawn| identity.clone();
                Kind::Reservoir(Box::new(sketch::reservoir(detail.extract()?, identity)))
            }
            "several" => {
                let (parts, names): (_, Option<Vec<String>>) = detail.extract()?;
                Kind::Several(parts, names.map(|names| Class::of("", &names)))
            }
            _ => Kind::Own(detail.unbind()),
        };
        Ok(Self(kind, getter))
    }
}

#[cold]
fn another_aggregate() -> Error {
    Error::new("its state was made by another aggregate")
}

fn own_or_empty<'py>(
    own: &Bound<'py, PyAny>,
    stored: &Option<Datum>,
) -> PyResult<Bound<'py, PyAny>> {
    stored
        .as_ref()
        .map_or_else(|| own.call_method0("empty"), |stored| stored.into_pyobject(own.py()))
}

impl Fold {
    fn add_part(&self, accumulator: &mut Accumulator, part: &Datum, event: &Datum) -> Result<()> {
        use Accumulator as A;
        let blame = |cause| self.1.blame(cause);
        match (&self.0, accumulator) {
            (Kind::Count, A::Count(count)) => *count += 1,
            (Kind::Sum, A::Sum(total)) => total.add(part).map_err(blame)?,
            (Kind::Mean, _) if matches!(part, Datum::Decimal(_)) => {
                return Err(blame(NO_MEAN.into()));
            }
            (Kind::Mean, A::Mean(count, total)) => {
                total.add(part).map_err(blame)?;
                *count += 1;
            }
            (Kind::Extreme(_) | Kind::Top(_), _) if matches!(part, Datum::Null | Datum::Map(_)) => {
                return Err(blame(format!("{} has no order", part.shown())));
            }
            (Kind::Extreme(inner), A::Extreme(best)) => inner.add(best, part)?,
            (Kind::Top(inner), A::Top(top)) => inner.add(top, part)?,
            (Kind::Distinct(inner), A::Distinct(seen)) => inner.add(seen, part)?,
            (Kind::Quantiles(inner), A::Quantiles(buckets)) => match part {
                Datum::Int(number) => inner.add(buckets, &(*number as f64))?,
                Datum::Float(number) => inner.add(buckets, number)?,
                _ => return Err(blame(format!("{} is no integer or float", part.shown()))),
            },
            (Kind::Lossy(inner), A::Lossy(counts)) => {
                inner.add(counts, &Ordered::new(part.clone())?)?
            }
            (Kind::Reservoir(inner), A::Reservoir(drawn)) => {
                inner.add(drawn, &(part.clone(), event.clone()))?
            }
            (Kind::Several(parts, _), A::Several(all)) if parts.len() == all.len() => {
                parts.iter().zip(all).try_for_each(|(part, one)| part.add(one, event))?;
            }
            (Kind::Own(own), A::Own(stored)) => {
                let add = |py: Python<'_>| {
                    let own = own.bind(py);
                    own.call_method1("add", (own_or_empty(own, stored)?, event))?.extract()
                };
                *stored = Some(errors::call(add)?);
            }
            _ => return Err(another_aggregate()),
        }
        Ok(())
    }
}

impl Aggregate<Datum> for Fold {
    type Accumulator = Accumulator;
    type Output = Datum;

    fn empty(&self) -> Accumulator {
        match &self.0 {
            Kind::Count => Accumulator::Count(0),
            Kind::Sum => Accumulator::Sum(Total::default()),
            Kind::Mean => Accumulator::Mean(0, Total::default()),
            Kind::Extreme(inner) => Accumulator::Extreme(inner.empty()),
            Kind::Top(inner) => Accumulator::Top(inner.empty()),
            Kind::Distinct(inner) => Accumulator::Distinct(inner.empty()),
            Kind::Quantiles(inner) => Accumulator::Quantiles(inner.empty()),
            Kind::Lossy(inner) => Accumulator::Lossy(Box::new(inner.empty())),
            Kind::Reservoir(inner) => Accumulator::Reservoir(inner.empty()),
            Kind::Several(parts, _) => {
                Accumulator::Several(parts.iter().map(Self::empty).collect())
            }
            Kind::Own(_) => Accumulator::Own(None),
        }
    }

    #[inline]
    fn add(&self, accumulator: &mut Accumulator, event: &Datum) -> Result<()> {
        self.add_part(accumulator, &*self.1.get(event)?, event)
    }

    fn merge(&self, accumulator: &mut Accumulator, other: &Accumulator) -> Result<()> {
        use Accumulator as A;
        let blame = |cause| self.1.blame(cause);
        match (&self.0, accumulator, other) {
            (_, A::Count(count), A::Count(other)) => *count += other,
            (_, A::Sum(total), A::Sum(other)) => total.merge(other).map_err(blame)?,
            (_, A::Mean(count, total), A::Mean(more, other)) => {
                total.merge(other).map_err(blame)?;
                *count += more;
            }
            (Kind::Extreme(inner), A::Extreme(own), A::Extreme(other)) => {
                inner.merge(own, other)?
            }
            (Kind::Top(inner), A::Top(own), A::Top(other)) => inner.merge(own, other)?,
            (Kind::Distinct(inner), A::Distinct(own), A::Distinct(other)) => {
                inner.merge(own, other)?
            }
            (Kind::Quantiles(inner), A::Quantiles(own), A::Quantiles(other)) => {
                inner.merge(own, other)?
            }
            (Kind::Lossy(inner), A::Lossy(own), A::Lossy(other)) => inner.merge(own, other)?,
            (Kind::Reservoir(inner), A::Reservoir(own), A::Reservoir(other)) => {
                inner.merge(own, other)?
            }
            (Kind::Several(parts, _), A::Several(all), A::Several(others)) => {
                let mut pairs = parts.iter().zip(all.iter_mut().zip(others));
                pairs.try_for_each(|(part, (own, other))| part.merge(own, other))?;
            }
            (_, A::Own(_), A::Own(None)) => {}
            (_, A::Own(stored @ None), A::Own(other)) => stored.clone_from(other),
            (Kind::Own(own), A::Own(Some(stored)), A::Own(Some(other))) => {
                *stored = errors::call(|py| {
                    own.bind(py).call_method1("merge", (&*stored, other))?.extract()
                })?;
            }
            _ => return Err(another_aggregate()),
        }
        Ok(())
    }

    fn result(&self, accumulator: &Accumulator) -> Result<Datum> {
        use Accumulator as A;
        let (blame, count) =
            (|cause| self.1.blame(cause), |count: u64| Datum::integer(count.into()));
        Ok(match (&self.0, accumulator) {
            (Kind::Count, A::Count(events)) => count(*events),
            (Kind::Sum, A::Sum(total)) => total.sum().map_err(blame)?,
            (Kind::Mean, A::Mean(events, total)) => total.mean(*events).map_err(blame)?,
            (Kind::Extreme(inner), A::Extreme(best)) => inner.result(best)?.0,
            (Kind::Top(inner), A::Top(top)) => {
                Datum::list(inner.result(top)?.into_iter().map(|it| it.0))
            }
            (Kind::Distinct(inner), A::Distinct(seen)) => count(inner.result(seen)?),
            (Kind::Quantiles(inner), A::Quantiles(buckets)) => {
                Datum::list(inner.result(buckets)?.into_iter().map(Datum::Float))
            }
            (Kind::Lossy(inner), A::Lossy(counts)) => {
                let make = record("Frequent", ["item", "count", "error"]);
                let frequent = inner.result(counts)?.into_iter();
                Datum::list(
                    frequent.map(|it| make([it.item.datum, count(it.count), count(it.error)])),
                )
            }
            (Kind::Reservoir(inner), A::Reservoir(drawn)) => {
                Datum::list(inner.result(drawn)?.into_iter().map(|(_, event)| event))
            }
            (Kind::Several(parts, names), A::Several(all)) => {
                let mut results = Vec::with_capacity(parts.len());
                for (part, one) in parts.iter().zip(all) {
                    results.push(part.result(one)?);
                }
                match names {
                    Some(class) => Datum::Record(class, results.into()),
                    None => Datum::Seq(Sequence::Tuple, results.into()),
                }
            }
            (Kind::Own(own), A::Own(stored)) => errors::call(|py| {
                own.bind(py)
                    .call_method1("result", (own_or_empty(own.bind(py), stored)?,))?
                    .extract()
            })?,
            _ => return Err(another_aggregate()),
        })
    }
}
