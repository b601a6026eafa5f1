//! Several aggregates side by side, or none.

use super::Aggregate;
use crate::Result;

macro_rules! side_by_side {
    ($($part:ident $place:tt),*) => {
        #[allow(unused_variables, clippy::unused_unit)]
        impl<T, $($part: Aggregate<T>),*> Aggregate<T> for ($($part,)*) {
            type Accumulator = ($($part::Accumulator,)*);
            type Output = ($($part::Output,)*);

            fn empty(&self) -> Self::Accumulator {
                ($(self.$place.empty(),)*)
            }

            #[inline]
            fn add(&self, all: &mut Self::Accumulator, event: &T) -> Result<()> {
                $(self.$place.add(&mut all.$place, event)?;)*
                Ok(())
            }

            #[inline]
            fn merge(&self, all: &mut Self::Accumulator, other: &Self::Accumulator) -> Result<()> {
                $(self.$place.merge(&mut all.$place, &other.$place)?;)*
                Ok(())
            }

            fn result(&self, all: &Self::Accumulator) -> Result<Self::Output> {
                Ok(($(self.$place.result(&all.$place)?,)*))
            }
        }
    };
}

side_by_side!();
side_by_side!(A 0, B 1);
side_by_side!(A 0, B 1, C 2);
side_by_side!(A 0, B 1, C 2, D 3);
side_by_side!(A 0, B 1, C 2, D 3, E 4);
side_by_side!(A 0, B 1, C 2, D 3, E 4, F 5);
