//! The start of every chain: a job, and what it reads and writes.

use std::cell::RefCell;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::str::FromStr;
use std::sync::Arc;

use forebay_value::Shape;

use crate::commit::catalog::{StepDeclaration, StepKind};
use crate::connectors::feed::Readable;
use crate::connectors::sink::{Sink, SinkContext};
use crate::rejected::feeder::Feeder;
use crate::rejected::inlets::Inlets;
use crate::runtime::aside::Aside;
use crate::runtime::edge::Edge;
use crate::runtime::graph::Graph;
use crate::runtime::shared::{Shared, lock};
use crate::steps::read::{ReadNode, SourceLink};
use crate::steps::waiters::Waiters;
use crate::steps::write::WriteNode;
use crate::testing::script::Scripts;
use crate::{Data, Error, FileSink, Result, StandardInput, StandardOutput, Stream};

pub(crate) const LATE: &str = "$late";
pub(crate) const REJECTED: &str = "$rejected";

/// A source, under the number of the node that reads it.
type FirstNode = (usize, Rc<SourceLink>);

/// A job being described. Each chain of steps starts with [`read`](Self::read).
#[derive(Clone)]
pub struct Job {
    pub(crate) graph: Rc<RefCell<Graph>>,
    pub(crate) shared: Arc<Shared>,
    /// The test rig's stand-ins for sources and sinks.
    pub(crate) scripts: Option<Scripts>,
    pub(crate) inlets: Rc<Inlets>,
    sources: Rc<RefCell<Vec<FirstNode>>>,
}

impl Job {
    /// Starts a stream from a source. The source's positions are stored under `name`.
    pub fn read<T: Data>(&self, name: &str, source: impl Readable<T>) -> Stream<T> {
        self.declare(StepDeclaration::new(name, StepKind::Source));
        self.inlets.open_source(name);
        let feed = source.into_feed().0;
        let feed = match &self.scripts {
            Some(scripts) => scripts.feed(name, feed.is_live()),
            None => feed,
        };
        let link = Rc::new(SourceLink {
            name: name.into(),
            live: feed.is_live(),
            seam: feed.seam(),
            ..SourceLink::default()
        });
        self.graph.borrow_mut().has_live_source |= link.live;
        self.graph.borrow_mut().has_backfill |= link.seam.is_some();
        let (edge, source) = (Edge::new(), link.clone());
        let output = edge.clone();
        let node = self
            .add_node(name, Vec::new(), move |opening| ReadNode::open(opening, feed, link, output));
        self.sources.borrow_mut().push((node, source.clone()));
        Stream::new(self.clone(), node, edge).in_source(Some(source))
    }

    /// What `--input` names: a file, a folder, a URL, or `-` for standard input.
    pub fn input<T: Data>(&self) -> StandardInput<T> {
        StandardInput::new(self)
    }

    /// What `--output` names: a URL, or a folder in which the step gets a folder of its name.
    /// Without the flag, it prints.
    pub fn output(&self) -> StandardOutput {
        StandardOutput(())
    }

    /// The path or `s3://` URL given as `--input`, unless that is another URL.
    pub fn input_path(&self) -> Option<&Path> {
        self.shared.settings.input.as_deref()
    }

    /// The folder or `s3://` URL given as `--output`, unless that is another URL.
    pub fn output_path(&self) -> Option<&Path> {
        self.shared.settings.output.as_deref()
    }

    /// Whether a switch of the job's own was given. See [`Program::switch`](crate::Program::switch).
    pub fn switch(&self, name: &str) -> bool {
        self.shared.settings.flags.contains_key(name)
    }

    /// The value of an option of the job's own. See [`Program::option`](crate::Program::option).
    pub fn option<V: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<V>> {
        let text = self.shared.settings.flags.get(name).and_then(Option::as_deref);
        let parse = |text: &str| {
            text.parse().map_err(|error| Error::usage(format_args!("--{name} {text}: {error}")))
        };
        text.map(parse).transpose()
    }

    /// The value of an option that the job cannot do without. See
    /// [`Program::required_option`](crate::Program::required_option).
    pub fn required_option<V: FromStr<Err: Display>>(&self, name: &str) -> Result<V> {
        self.option(name)?.ok_or_else(|| Error::usage(format_args!("the job needs --{name}")))
    }

    pub(crate) fn declare(&self, step: StepDeclaration) {
        let mut graph = self.graph.borrow_mut();
        if step.name.is_empty() || step.name.starts_with('$') {
            graph.complain(format_args!(
                "the step name {:?} is empty or starts with $, which is reserved",
                step.name
            ));
        }
        graph.declare(step);
    }

    pub(crate) fn add_node<N: crate::runtime::round::Node + 'static>(
        &self,
        step: &str,
        inputs: Vec<usize>,
        open: impl FnOnce(&crate::runtime::opening::Opening<'_>) -> Result<N> + 'static,
    ) -> usize {
        self.graph.borrow_mut().add_node(
            step,
            inputs,
            Box::new(|opening| Ok(Box::new(open(opening)?))),
        )
    }

    pub(crate) fn add_sink<T: Data, S: Sink<T>>(
        &self,
        name: &str,
        inputs: Vec<usize>,
        (input, shape): (Edge<T>, Shape),
        sink: S,
    ) {
        let sink = Arc::new(std::sync::Mutex::new(sink));
        let outlet = crate::connectors::outlet::outlet(sink.clone());
        self.graph.borrow_mut().outlets.push((name.into(), outlet));
        self.add_node(name, inputs, move |opening| {
            let mut context = SinkContext::new(&opening.step);
            context.shape = shape;
            let writer = lock(&sink).writer(&context)?;
            Ok(WriteNode::new(opening.step.clone(), writer, input))
        });
    }

    /// Runs the user's description, and completes it.
    pub(crate) fn describe(
        shared: &Arc<Shared>,
        scripts: Option<Scripts>,
        describe: &dyn Fn(&Job) -> Result<()>,
    ) -> Result<(Graph, Aside)> {
        let (graph, inlets, sources) = Default::default();
        let job = Self { graph, shared: shared.clone(), scripts, inlets, sources };
        job.add_node(REJECTED, Vec::new(), |opening| Feeder::open(opening.step.clone()));
        let described = describe(&job);
        while let Some((_, tie_up)) = { job.graph.borrow_mut().loose_ends.pop_first() } {
            tie_up();
        }
        for (node, source) in job.sources.take() {
            let graph = job.graph.borrow();
            source.waiters.replace(Waiters::after(node, &graph));
            let functions = graph.source_functions(node).map(String::from);
            lock(&shared.roles).source_functions.extend(functions);
        }
        let writes = !job.graph.borrow().outlets.is_empty();
        job.graph.borrow_mut().writes = writes;
        job.graph.borrow_mut().put_loops_first();
        let aside = Aside { late: Edge::new(), rejected: Edge::new(), inlets: job.inlets.clone() };
        // These come last, so that they take what any step set aside in the same round.
        for (name, edge) in [(LATE, &aside.late), (REJECTED, &aside.rejected)] {
            job.graph.borrow_mut().declare(StepDeclaration::new(name, StepKind::Sink));
            let folder = aside_folder(shared).join(&name[1..]);
            let rows = (edge.clone(), Shape::unknown());
            match &job.scripts {
                Some(scripts) => job.add_sink(name, Vec::new(), rows, scripts.sink(name)),
                None => job.add_sink(name, Vec::new(), rows, FileSink::for_aside(folder, shared)),
            }
        }
        let mut graph = job.graph.take();
        described?;
        if shared.settings.backfill.place.is_some() && !graph.has_backfill {
            graph.complain("--backfill needs a job that reads job.input()");
        }
        graph.mistake.take().map_or(Ok((graph, aside)), Err)
    }
}

pub(crate) fn aside_folder(shared: &Shared) -> PathBuf {
    let named = shared.settings.aside.as_ref().or(shared.settings.output.as_ref());
    named.cloned().unwrap_or_else(|| shared.folder.join("aside"))
}
