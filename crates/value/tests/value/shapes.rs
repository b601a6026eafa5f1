//! A change of type is accepted only if what is stored survives it.
#![allow(dead_code)]

use std::collections::BTreeMap;
use std::net::IpAddr;

use forebay_value::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::random::Record;

/// Passes the old shape through JSON, as a job does between runs.
fn stored<T: DeserializeOwned>() -> Shape {
    let json = serde_json::to_string(&Shape::of::<T>()).unwrap();
    let shape = serde_json::from_str(&json).unwrap();
    assert_eq!(shape, Shape::of::<T>());
    shape
}

fn change<Old: DeserializeOwned, New: DeserializeOwned>() -> String {
    Shape::of::<New>().reads(&stored::<Old>()).err().unwrap_or("ok".into())
}

fn key_change<Old: DeserializeOwned, New: DeserializeOwned>() -> String {
    Shape::of::<New>().same_key(&stored::<Old>()).err().unwrap_or("ok".into())
}

#[track_caller]
fn starts(outcome: String, expected: &str) {
    assert!(outcome.starts_with(expected), "{outcome}");
}

macro_rules! types {
    ($($item:item)*) => { $(#[derive(Deserialize)] $item)* };
}

types! {
    struct Old { host: IpAddr, count: u32 }
    struct Outer<T> { at: Time, legs: Vec<T> }
    enum Kind { A, B(u8), C { n: u8 } }
}

#[test]
fn numbers_may_widen_but_not_narrow_or_change_kind() {
    starts(change::<(u8, u32, i8, f32, char), (u64, i64, i128, f64, String)>(), "ok");
    starts(change::<u32, Option<u64>>(), "ok");
    starts(change::<u64, i64>(), "it is stored as u64 but is now i64");
    starts(change::<i8, u64>(), "it is stored as i8");
    starts(change::<i64, f64>(), "it is stored as i64");
    starts(change::<i64, Time>(), "it is stored as i64 but is now Time");
    starts(change::<Option<u8>, u8>(), "it is stored as Option<u8>");
    starts(change::<(), Option<()>>(), "it is stored as ()");
    starts(
        change::<BTreeMap<IpAddr, (Uuid, u16)>, BTreeMap<IpAddr, (Uuid, u8)>>(),
        "field `[][1]`",
    );
}

#[test]
fn an_added_field_needs_a_default() {
    types! {
        struct Defaulted { #[serde(default)] sum: Decimal, host: IpAddr, count: u32, last: Option<Time> }
        struct Required { host: IpAddr, count: u32, kind: Kind }
    }
    starts(change::<Old, Defaulted>(), "ok");
    starts(change::<Outer<Old>, Outer<Required>>(), "field `legs[].kind`: it is new");
}

#[test]
fn a_renamed_field_needs_an_alias() {
    types! {
        struct Renamed { host: IpAddr, #[serde(default)] total: u32 }
        struct Aliased { host: IpAddr, #[serde(alias = "count", alias = "z")] total: u32 }
    }
    starts(change::<Old, Renamed>(), "field `count`: it is stored but the new type lacks it");
    starts(change::<Old, Aliased>(), "ok");
    starts(change::<Aliased, Aliased>(), "ok");
    starts(change::<Aliased, Renamed>(), "field `count`");
}

#[test]
fn variants_may_be_added_but_not_removed_or_changed() {
    types! {
        enum More { New, #[serde(alias = "A")] First, B(u16), C { n: u8, m: Option<u8> } }
        enum Fewer { A, C { n: u8 } }
        enum Changed { A, B(u8), C { n: String } }
    }
    starts(change::<Kind, More>(), "ok");
    starts(change::<Kind, Fewer>(), "variant `B` is stored");
    starts(change::<Kind, Changed>(), "field `C.n`");
}

#[test]
fn untraceable_parts_are_unknown_and_their_neighbours_still_checked() {
    struct Panics;
    impl<'de> Deserialize<'de> for Panics {
        fn deserialize<D: serde::Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
            panic!("on any input")
        }
    }
    types! {
        struct Flat { #[serde(flatten)] old: Old }
        enum Never {}
        enum Expression { Sum(Box<Expression>, Box<Expression>), Number(u8) }
        struct Endless(Box<Endless>);
        struct Tree<T> { children: Vec<Tree<T>>, any: Value, flat: Flat, sum: Expression, never: Never, endless: Endless, odd: Panics, leaf: T }
    }
    starts(change::<Tree<u8>, Tree<u16>>(), "ok");
    starts(change::<Tree<u16>, Tree<u8>>(), "field `leaf`");
    starts(change::<Record, Record>(), "ok");
    assert_eq!(Shape::of::<Flat>(), Shape::unknown());
    assert_eq!(Shape::unknown().reads(&stored::<Old>()), Ok(()));
}

#[test]
fn a_key_may_change_type_while_its_bytes_stay() {
    types! {
        struct Route { from: String, to: String }
        struct Swapped { to: String, from: String }
        struct Longer { from: String, to: String, via: Option<String> }
        enum Aliased { #[serde(alias = "A")] First, B(u8), C { n: u8 } }
    }
    starts(key_change::<(u8, char), (i64, Option<String>)>(), "ok");
    starts(key_change::<(String, String), Route>(), "ok");
    starts(key_change::<Kind, Kind>(), "ok");
    starts(key_change::<u64, String>(), "it is stored as u64");
    starts(key_change::<Route, Swapped>(), "field `from`: it moved");
    starts(key_change::<Route, Longer>(), "it is stored as a struct of 2 fields");
    starts(key_change::<Kind, Aliased>(), "the names of variant `A` changed");
}
