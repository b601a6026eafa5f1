//! One computation's job in a companion: its introduction, and its batches.

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use forebay::host::abandon;
use forebay::{Error, Result};

use super::effects::Flaw;
use super::request::{Plan, Request};
use crate::companion::{Companion, Trouble, wire};
use crate::yson::{Content, Node};

pub struct Session {
    plan: Plan,
    companion: Rc<RefCell<Companion>>,
    job_id: wire::Guid,
    requests: u64,
    streams: Vec<wire::Stream>,
}

impl Session {
    pub fn new(plan: Plan, companion: Rc<RefCell<Companion>>) -> Self {
        let computation = plan.computation;
        let source = computation.source.iter().map(|source| &source.stream);
        let mut streams =
            Vec::from_iter(source.chain(&computation.inputs).chain(&computation.outputs));
        streams.sort_by_key(|stream| stream.number);
        streams.dedup_by_key(|stream| stream.number);
        let streams = Vec::from_iter(streams.into_iter().map(|stream| wire::Stream {
            stream_id: stream.name.clone(),
            stream_spec_id: stream.number as i64,
            schema: stream.schema.to_yson().to_text(),
        }));
        let random = || RandomState::new().hash_one(0);
        let job_id = wire::Guid { first: random(), second: random() };
        Self { plan, companion, job_id, requests: 0, streams }
    }

    /// Checks that the companion has this computation, and tells it the spec.
    pub fn open(&mut self) -> Result<()> {
        let reply: wire::InfoReply = self.ask("CompanionInfo", &())?;
        let info = Node::parse(&reply.payload).ok();
        let all = info.as_ref().and_then(|info| info.get("computations"));
        let computation = self.plan.computation;
        let Some(own) = all.and_then(|all| all.get(&computation.id)) else {
            let entries = all.and_then(|all| match &all.content {
                Content::Map(entries) => Some(entries),
                _ => None,
            });
            let known = entries.into_iter().flatten().map(|(id, _)| String::from_utf8_lossy(id));
            return Err(Error::usage(format_args!(
                "the companion has no computation of this id. It has {:?}",
                Vec::from_iter(known)
            )));
        };
        let wanted = if computation.source.is_some() { "Source" } else { "Transform" };
        if let Some(Content::String(kind)) = own.get("computation_type").map(|it| &it.content)
            && !kind.eq_ignore_ascii_case(wanted.as_bytes())
        {
            return Err(Error::usage(format_args!(
                "it is a {wanted} in the spec, and a {} in the companion",
                String::from_utf8_lossy(kind)
            )));
        }
        self.put_job()
    }

    fn next_request(&mut self) -> wire::Guid {
        self.requests += 1;
        wire::Guid { second: self.requests, ..self.job_id }
    }

    fn ask<R: prost::Message + Default>(
        &self,
        method: &str,
        request: &impl prost::Message,
    ) -> Result<R> {
        let reply = self.companion.borrow_mut().call(method, request, &|| method.into());
        reply.map_err(|trouble| match trouble {
            Trouble::Failed(cause) => Error::new(format_args!("{method} failed: {cause}")),
            Trouble::Fatal(error) => error,
        })
    }

    fn put_job(&mut self) -> Result<()> {
        let request = wire::PutJob {
            request_id: self.next_request(),
            job_id: self.job_id,
            computation_id: self.plan.computation.id.clone(),
            job_info: self.job_info(),
        };
        match self.ask::<wire::PutJobReply>("PutJob", &request)?.status {
            wire::OK => Ok(()),
            status => {
                Err(Error::new(format_args!("the companion refused its spec: status {status}")))
            }
        }
    }

    fn job_info(&self) -> wire::JobInfo {
        let function = self.plan.function;
        let (spec, dynamic_spec) = (function.spec.clone(), function.dynamic_spec.clone());
        wire::JobInfo { spec, dynamic_spec, streams: self.streams.clone() }
    }

    /// Fails if a handler did. Any other trouble stops the job, whatever `--on-error` says.
    pub fn process(&mut self, request: &mut Request) -> Result<wire::Results, Flaw> {
        request.seal();
        let (computation, count) = (self.plan.computation, request.inputs.len());
        (request.batch.request_id, request.batch.job_id) = (self.next_request(), self.job_id);
        if computation.source.is_some() {
            request.batch.streams = self.streams.clone();
        }
        let about = || format!("a batch of {count} for {:?}", computation.id);
        loop {
            let reply = self.companion.borrow_mut().call("ProcessBatch", &request.batch, &about);
            let wire::BatchReply { data, status, failure } = match reply {
                Ok(reply) => reply,
                Err(Trouble::Failed(cause)) => {
                    return Err(Flaw { call: None, error: Error::new(cause) });
                }
                Err(Trouble::Fatal(error)) => abandon(error),
            };
            match (status, failure) {
                (Some(wire::OK), _) => return Ok(data.unwrap_or_default()),
                // The companion was started again.
                (Some(wire::JOB_NOT_FOUND), _) if request.batch.job_info.is_none() => {
                    request.batch.job_info = Some(self.job_info());
                }
                (_, Some(wire::Failure { message, input_id, fatal })) => {
                    let error = Error::new(String::from_utf8_lossy(&message));
                    if fatal {
                        abandon(error);
                    }
                    let culprit = request.inputs.iter().find(|input| input.id == input_id);
                    return Err(Flaw { call: culprit.map(|input| input.call), error });
                }
                (status, None) => abandon(Error::new(format_args!(
                    "the companion answered {} with the status {}",
                    about(),
                    status.unwrap_or(-1)
                ))),
            }
        }
    }
}
