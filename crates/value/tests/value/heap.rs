//! The heap estimate is at least what the allocator was asked for, and not far above it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use forebay_value::{Decimal, Time, heap_size};
use serde::Serialize;

fn bounds<T: Serialize>(build: impl Fn(u64) -> T) {
    for count in [0, 1, 5, 12, 57, 1_000] {
        let mut value = None;
        let real =
            allocation_counter::measure(|| value = Some(build(count))).bytes_current as usize;
        let estimate = heap_size(&value.unwrap());
        let name = std::any::type_name::<T>();
        assert!(
            (real..=real * 4 + 64).contains(&estimate),
            "{name} of {count}: {estimate} for {real}"
        );
    }
}

/// Grows a collection one item at a time, as a handler does.
fn grown<C: Default + Extend<T>, T>(count: u64, item: impl Fn(u64) -> T) -> C {
    let mut collection = C::default();
    (0..count).for_each(|n| collection.extend([item(n)]));
    collection
}

#[derive(Serialize)]
struct Leg {
    at: Time,
    flag: bool,
    fare: Option<Decimal>,
    name: String,
    extra: Option<Box<[u64; 8]>>,
}

fn leg(n: u64) -> Leg {
    Leg {
        at: Time::EPOCH,
        flag: true,
        fare: None,
        name: format!("leg {n}"),
        extra: Some(Box::new([n; 8])),
    }
}

#[test]
fn estimates_bound_real_allocations() {
    bounds(|n| (n, Time::EPOCH, Some(Decimal::ONE)));
    bounds(|n| grown::<String, _>(n, |_| 'x'));
    bounds(|n| grown::<Vec<_>, _>(n, |n| n as u8));
    bounds(|n| grown::<Vec<_>, _>(n, leg));
    bounds(|n| grown::<Vec<_>, _>(n, |n| grown::<Vec<_>, _>(n % 7, |n| (n, true))));
    bounds(|n| grown::<VecDeque<_>, _>(n, |n| (Time::EPOCH, n)));
    bounds(|n| grown::<HashSet<_>, _>(n, |n| n));
    bounds(|n| grown::<BTreeSet<_>, _>(n, |n| n));
    bounds(|n| grown::<HashMap<_, _>, _>(n, |n| (n.to_string(), leg(n))));
    bounds(|n| grown::<BTreeMap<_, _>, _>(n, |n| (n, leg(n))));
    bounds(|n| Box::new(leg(n)));
}
