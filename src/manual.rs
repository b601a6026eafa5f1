//! The manual's pages, so that their code runs as tests.

#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("../docs/tutorial.md")]
struct Tutorial;

#[doc = include_str!("../docs/concepts.md")]
struct Concepts;

#[doc = include_str!("../docs/state.md")]
struct State;

#[doc = include_str!("../docs/time.md")]
struct Time;

#[cfg(feature = "http")]
#[doc = include_str!("../docs/connectors.md")]
struct Connectors;

#[doc = include_str!("../docs/upgrades.md")]
struct Upgrades;

#[doc = include_str!("../docs/state-tools.md")]
struct StateTools;

#[doc = include_str!("../docs/testing.md")]
struct Testing;

#[doc = include_str!("../docs/windows.md")]
struct Windows;

#[doc = include_str!("../docs/joins.md")]
struct Joins;

#[doc = include_str!("../docs/aggregates.md")]
struct Aggregates;

#[doc = include_str!("../docs/sketches.md")]
struct Sketches;

#[doc = include_str!("../docs/outside-calls.md")]
struct OutsideCalls;

#[cfg(feature = "kafka")]
#[doc = include_str!("../docs/kafka.md")]
struct Kafka;

#[cfg(feature = "sqlite")]
#[doc = include_str!("../docs/databases.md")]
struct Databases;
