//! The messages of Flow's `CompanionService`, as far as a worker uses them.
//!
//! Fields from 100 on are Forebay's own: see `docs/companion-protocol.md`. Text that the worker
//! only passes on or compares is bytes here.

use bytes::Bytes;
use prost::Message;

pub const OK: i32 = 0;
pub const JOB_NOT_FOUND: i32 = 2;

#[derive(Clone, Copy, Message)]
pub struct Guid {
    #[prost(fixed64, required, tag = 1)]
    pub first: u64,
    #[prost(fixed64, required, tag = 2)]
    pub second: u64,
}

#[derive(Message)]
pub struct InfoReply {
    #[prost(bytes = "bytes", required, tag = 1)]
    pub payload: Bytes,
}

#[derive(Clone, Message)]
pub struct Stream {
    #[prost(string, required, tag = 1)]
    pub stream_id: String,
    #[prost(int64, required, tag = 2)]
    pub stream_spec_id: i64,
    #[prost(bytes = "vec", required, tag = 3)]
    pub schema: Vec<u8>,
}

#[derive(Message)]
pub struct JobInfo {
    #[prost(bytes = "vec", required, tag = 1)]
    pub spec: Vec<u8>,
    #[prost(bytes = "vec", required, tag = 2)]
    pub dynamic_spec: Vec<u8>,
    #[prost(message, repeated, tag = 3)]
    pub streams: Vec<Stream>,
}

#[derive(Message)]
pub struct PutJob {
    #[prost(message, required, tag = 1)]
    pub request_id: Guid,
    #[prost(message, required, tag = 2)]
    pub job_id: Guid,
    #[prost(string, required, tag = 3)]
    pub computation_id: String,
    #[prost(message, required, tag = 4)]
    pub job_info: JobInfo,
}

#[derive(Message)]
pub struct PutJobReply {
    #[prost(int32, required, tag = 4)]
    pub status: i32,
}

#[derive(Message)]
pub struct Row {
    #[prost(bytes = "bytes", required, tag = 1)]
    pub message_id: Bytes,
    #[prost(uint64, required, tag = 2)]
    pub system_timestamp: u64,
    #[prost(bytes = "bytes", required, tag = 4)]
    pub payload: Bytes,
    #[prost(int64, required, tag = 5)]
    pub stream_spec_id: i64,
    #[prost(uint64, optional, tag = 6)]
    pub event_timestamp: Option<u64>,
}

#[derive(Message)]
pub struct KeyedRow {
    #[prost(message, required, tag = 1)]
    pub message: Row,
    #[prost(bytes = "bytes", required, tag = 2)]
    pub key: Bytes,
}

/// A timer, or without a trigger a visit.
#[derive(Message)]
pub struct Signal {
    #[prost(bytes = "bytes", required, tag = 1)]
    pub message_id: Bytes,
    #[prost(uint64, required, tag = 2)]
    pub system_timestamp: u64,
    #[prost(uint64, required, tag = 3)]
    pub event_timestamp: u64,
    #[prost(string, required, tag = 4)]
    pub stream_id: String,
    #[prost(bytes = "bytes", required, tag = 5)]
    pub key: Bytes,
    #[prost(uint64, optional, tag = 6)]
    pub trigger_timestamp: Option<u64>,
    #[prost(string, optional, tag = 100)]
    pub name: Option<String>,
}

#[derive(Message)]
pub struct StateItem {
    #[prost(bytes = "bytes", required, tag = 1)]
    pub key: Bytes,
    #[prost(bool, required, tag = 2)]
    pub reset: bool,
    #[prost(bytes = "vec", tag = 3)]
    pub state: Vec<u8>,
    #[prost(int64, optional, tag = 100)]
    pub expires_at: Option<i64>,
}

#[derive(Message)]
pub struct State {
    #[prost(string, required, tag = 1)]
    pub name: String,
    #[prost(bytes = "vec", optional, tag = 2)]
    pub schema: Option<Vec<u8>>,
    #[prost(message, repeated, tag = 3)]
    pub items: Vec<StateItem>,
    /// 0 is a row. Flow's other formats are for managers that are not supported.
    #[prost(int32, tag = 4)]
    pub format: i32,
}

#[derive(Message)]
pub struct Watermark {
    #[prost(string, required, tag = 1)]
    pub stream_id: String,
    #[prost(uint64, required, tag = 2)]
    pub watermark: u64,
}

#[derive(Message)]
pub struct Batch {
    #[prost(message, required, tag = 1)]
    pub request_id: Guid,
    #[prost(message, required, tag = 2)]
    pub job_id: Guid,
    #[prost(string, required, tag = 3)]
    pub computation_id: String,
    #[prost(message, optional, tag = 4)]
    pub job_info: Option<JobInfo>,
    #[prost(message, repeated, tag = 5)]
    pub streams: Vec<Stream>,
    #[prost(message, repeated, tag = 6)]
    pub messages: Vec<KeyedRow>,
    #[prost(message, repeated, tag = 7)]
    pub timers: Vec<Signal>,
    #[prost(message, repeated, tag = 8)]
    pub internal_states: Vec<State>,
    #[prost(message, repeated, tag = 9)]
    pub external_states: Vec<State>,
    #[prost(message, repeated, tag = 10)]
    pub watermarks: Vec<Watermark>,
    #[prost(message, repeated, tag = 11)]
    pub visits: Vec<Signal>,
    #[prost(message, repeated, tag = 12)]
    pub joined_external_states: Vec<State>,
}

#[derive(Message)]
pub struct NewTimer {
    #[prost(uint64, required, tag = 1)]
    pub trigger_timestamp: u64,
    #[prost(uint64, optional, tag = 2)]
    pub event_timestamp: Option<u64>,
    #[prost(string, tag = 3)]
    pub stream_id: String,
    #[prost(string, tag = 100)]
    pub name: String,
    #[prost(bool, tag = 101)]
    pub cancel: bool,
}

#[derive(Message)]
pub struct Group {
    #[prost(message, repeated, tag = 1)]
    pub messages: Vec<Row>,
    #[prost(message, repeated, tag = 2)]
    pub timers: Vec<NewTimer>,
    #[prost(bytes = "bytes", repeated, tag = 3)]
    pub parent_ids: Vec<Bytes>,
    #[prost(bool, repeated, packed = "false", tag = 4)]
    pub distribute: Vec<bool>,
}

#[derive(Message)]
pub struct Results {
    #[prost(message, repeated, tag = 1)]
    pub output: Vec<Group>,
    #[prost(message, repeated, tag = 2)]
    pub internal_states: Vec<State>,
    #[prost(message, repeated, tag = 3)]
    pub external_states: Vec<State>,
}

#[derive(Message)]
pub struct Failure {
    #[prost(bytes = "bytes", tag = 1)]
    pub message: Bytes,
    #[prost(bytes = "bytes", tag = 2)]
    pub input_id: Bytes,
    #[prost(bool, tag = 3)]
    pub fatal: bool,
}

#[derive(Message)]
pub struct BatchReply {
    #[prost(message, optional, tag = 3)]
    pub data: Option<Results>,
    /// Optional here, so that a reply without it is not taken for success.
    #[prost(int32, optional, tag = 5)]
    pub status: Option<i32>,
    #[prost(message, optional, tag = 100)]
    pub failure: Option<Failure>,
}
