//! Builds a shape by probing each part of a type in turn.

use std::panic::catch_unwind;

use super::probe::{Finding, Name, Probe, Request, Step};
use super::sample::ATTEMPTS;
use super::{Field, Node, Variant};

/// Keeps a shape's JSON within the nesting that parsers accept.
const MAX_DEPTH: usize = 24;
/// Types that refer to each other in many ways unfold into a very large tree.
const MAX_PARTS: usize = 5_000;

type Deserialize = fn(Probe<'_>) -> Result<(), Finding>;

pub(super) fn trace(deserialize: Deserialize) -> Node {
    let mut tracer = Tracer { deserialize, path: Vec::new(), enclosing: Vec::new(), parts: 0 };
    tracer.here().unwrap_or(Node::Unknown)
}

struct Tracer {
    deserialize: Deserialize,
    path: Vec<Step>,
    /// The Rust types along the path.
    enclosing: Vec<Option<Name>>,
    parts: usize,
}

impl Tracer {
    fn probe(&self) -> Finding {
        let run = |attempt| {
            // A hand-written `Deserialize` may panic on made-up input.
            catch_unwind(|| (self.deserialize)(Probe::new(&self.path, attempt))).ok()?.err()
        };
        let mut findings = (0..ATTEMPTS).filter_map(run);
        findings.find(|finding| !matches!(finding, Finding::Nothing)).unwrap_or(Finding::Nothing)
    }

    fn after<T>(&mut self, step: Step, look: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(step);
        let seen = look(self);
        self.path.pop();
        seen
    }

    fn part(&mut self, step: Step) -> Node {
        self.after(step, Self::here).unwrap_or(Node::Unknown)
    }

    /// The shape at the end of the path, or `None` where no data is.
    fn here(&mut self) -> Option<Node> {
        self.parts += 1;
        let Finding::Asked(request, asker) = self.probe() else {
            return Some(Node::Unknown);
        };
        let recurs = asker.is_some() && self.enclosing.contains(&asker);
        let stop = recurs || self.path.len() >= MAX_DEPTH || self.parts > MAX_PARTS;
        self.enclosing.push(asker);
        let node = match request {
            Request::NoData => None,
            Request::Leaf(node) => Some(node),
            _ if stop => Some(Node::Unknown),
            Request::Newtype => Some(self.part(Step::Inside)),
            Request::Option => Some(Node::Option(self.part(Step::Inside).into())),
            Request::List => Some(Node::List(self.part(Step::Item(0)).into())),
            Request::Tuple(length) if length > MAX_PARTS => Some(Node::Unknown),
            Request::Tuple(length) => {
                Some(Node::Tuple((0..length).map(|index| self.part(Step::Item(index))).collect()))
            }
            Request::Map => Some(match self.after(Step::Inside, Self::here) {
                Some(key) => Node::Map(key.into(), self.part(Step::Item(1)).into()),
                None => Node::Unknown,
            }),
            Request::Struct(names) => Some(Node::Struct(self.fields(names))),
            Request::Enum(names) => Some(Node::Enum(self.variants(names))),
        };
        self.enclosing.pop();
        node
    }

    fn fields(&mut self, names: &[Name]) -> Vec<Field> {
        let (required, complete) = self.required_fields(names.len());
        let groups = self.group_aliases(names);
        let field = |names: Vec<Name>| {
            let shape = self.part(Step::Named(names[0]));
            let is_required = names.iter().any(|name| required.contains(name));
            let known = is_required || complete;
            Field { names: owned(&names), required: known.then_some(is_required), shape }
        };
        groups.into_iter().map(field).collect()
    }

    fn variants(&mut self, names: &[Name]) -> Vec<Variant> {
        let groups = self.group_aliases(names);
        let variant = |names: Vec<Name>| Variant {
            data: self.after(Step::Named(names[0]), Self::here),
            names: owned(&names),
        };
        groups.into_iter().map(variant).collect()
    }

    /// Serde lists names and aliases together. This gives one group for each field or variant.
    fn group_aliases(&mut self, names: &[Name]) -> Vec<Vec<Name>> {
        let mut groups: Vec<Vec<Name>> = Vec::new();
        let mut previous = None;
        for &name in names {
            let identity = match self.after(Step::Identify(name), |tracer| tracer.probe()) {
                Finding::Identity(identity) => Some(identity),
                _ => None,
            };
            match groups.last_mut() {
                Some(group) if identity.is_some() && identity == previous => group.push(name),
                _ => groups.push(vec![name]),
            }
            previous = identity;
        }
        groups
    }

    /// Offers the struct no fields, then adds each one that it misses. Also says whether it opened
    /// in the end, without which more fields may be required.
    fn required_fields(&mut self, count: usize) -> (Vec<Name>, bool) {
        let mut offer: Vec<(Name, usize)> = Vec::new();
        let opened = loop {
            match self.after(Step::Offer(offer.clone()), |tracer| tracer.probe()) {
                Finding::Opened => break true,
                Finding::Missing(name) if offer.len() < count => offer.push((name, 0)),
                _ => match offer.last_mut() {
                    Some((_, attempt)) if *attempt + 1 < ATTEMPTS => *attempt += 1,
                    _ => break false,
                },
            }
        };
        (offer.into_iter().map(|(name, _)| name).collect(), opened)
    }
}

fn owned(names: &[Name]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}
