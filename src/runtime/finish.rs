//! The order of finishing: step by step in graph order, and the steps of a loop together.

use std::collections::BTreeSet;

use forebay_value::Time;

use super::round::earlier;
use super::worker::Worker;
use crate::summary::Outcome;
use crate::{Error, Result};

/// A time for event-time timers, and one for clock timers.
pub(crate) type Times = [Time; 2];

pub(crate) const NO_TIMES: Times = [Time::MIN; 2];

/// A step with timers. What it is told to do takes place in the rounds that follow.
pub(crate) trait Timed {
    /// The time of its latest buffered event.
    fn latest_held(&self) -> Option<Time>;

    /// Runs timers and buffered events up to these times, whatever the watermark and the clock.
    fn run_until(&mut self, until: Times);

    /// Also shows these times to its handler, as the watermark and the clock.
    fn jump_to(&mut self, times: Times);

    /// When it may next have a timer of one kind to fire, if that is by `until`.
    fn next_due(&mut self, by_clock: bool, until: Time) -> Result<Option<Time>>;

    /// Looks for its last pending deadlines.
    fn begin_measuring(&mut self) -> Result<()>;

    /// What it found, with [`Time::MIN`] for none.
    fn end_measuring(&mut self) -> Times;

    /// Timers that are set beyond these are dropped, and counted.
    fn cut_off(&mut self, cutoffs: Times);
}

/// Why finishing did not get to its end.
enum Halt {
    Paused,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

fn later(left: Times, right: Times) -> Times {
    [left[0].max(right[0]), left[1].max(right[1])]
}

impl Worker {
    pub(super) fn finish_steps(&mut self) -> Result<Outcome> {
        let (largest_time, loops) = (self.largest_time(), self.loops.clone());
        let finished = (0..self.nodes.len()).try_for_each(|index| {
            match loops.iter().find(|inside| inside.contains(&index)) {
                None => self.finish_alone(index, largest_time),
                Some(inside) if inside.last() == Some(&index) => {
                    self.finish_loop(inside, largest_time)
                }
                Some(_) => Ok(()),
            }
        });
        match finished {
            Ok(()) => Ok(Outcome::Finished),
            Err(Halt::Paused) => Ok(Outcome::Paused),
            Err(Halt::Failed(error)) => Err(error),
        }
    }

    fn finish_alone(&mut self, index: usize, largest_time: Time) -> Result<(), Halt> {
        let Some(step) = self.nodes[index].1.timed() else {
            return self.make_last_calls(index, largest_time);
        };
        let held = self.mesh.gather(step.latest_held())?;
        let drained = [held.into_iter().flatten().fold(largest_time, Time::max), Time::MIN];
        step.run_until(drained);
        self.run_until_quiet()?;
        self.make_last_calls(index, largest_time)?;
        let deadlines = self.measure(&[index])?;
        self.fire_the_rest(&[index], later(deadlines, drained))
    }

    /// Any timer in a loop may send an event to any of its steps. So its time moves as one, and
    /// its final visits wait for its timers.
    fn finish_loop(&mut self, inside: &BTreeSet<usize>, largest_time: Time) -> Result<(), Halt> {
        let mut steps = Vec::from_iter(inside.iter().copied());
        steps.retain(|index| self.nodes[*index].1.timed().is_some());
        let mut reached = NO_TIMES;
        self.advance(&steps, &mut reached, [largest_time, Time::MIN])?;
        self.run_out(&steps, &mut reached)?;
        self.timed(&steps).for_each(|step| step.cut_off([Time::MAX; 2]));
        inside.iter().try_for_each(|index| self.make_last_calls(*index, largest_time))?;
        self.run_out(&steps, &mut reached)?;
        self.fire_the_rest(&steps, reached)
    }

    /// Fires a loop's pending timers. Each may lead to a later one in the next step, so time goes
    /// on to the last deadline once for each step, and only the last of these is the cut-off.
    fn run_out(&mut self, steps: &[usize], reached: &mut Times) -> Result<(), Halt> {
        for pass in 1..=steps.len() {
            let deadlines = self.measure(steps)?;
            if deadlines == NO_TIMES {
                break;
            }
            let target = later(deadlines, *reached);
            if pass == steps.len() {
                self.timed(steps).for_each(|step| step.cut_off(target));
            }
            self.advance(steps, reached, target)?;
        }
        Ok(())
    }

    /// Moves a loop's event time and then its clock to `target`, from timer to timer. What one
    /// timer sends round arrives before a later one fires.
    fn advance(&mut self, steps: &[usize], reached: &mut Times, target: Times) -> Result<(), Halt> {
        for (kind, by_clock) in [false, true].into_iter().enumerate() {
            while reached[kind] < target[kind] {
                if self.orders.pause {
                    return Err(Halt::Paused);
                }
                let mut own = None;
                for step in self.timed(steps) {
                    own = earlier(own, step.next_due(by_clock, target[kind])?);
                }
                let next = self.mesh.gather(own)?.into_iter().flatten().min();
                reached[kind] = reached[kind].max(next.unwrap_or(target[kind]));
                self.timed(steps).for_each(|step| step.jump_to(*reached));
                self.run_until_quiet()?;
            }
        }
        Ok(())
    }

    /// The last deadlines that are pending in these steps, on any worker.
    fn measure(&mut self, steps: &[usize]) -> Result<Times, Halt> {
        self.timed(steps).try_for_each(|step| step.begin_measuring())?;
        self.run_until_quiet()?;
        let own = self.timed(steps).map(|step| step.end_measuring()).fold(NO_TIMES, later);
        Ok(self.mesh.gather(own)?.into_iter().fold(NO_TIMES, later))
    }

    /// Fires all timers that are left, and expires all entries.
    fn fire_the_rest(&mut self, steps: &[usize], cutoffs: Times) -> Result<(), Halt> {
        for step in self.timed(steps) {
            step.cut_off(cutoffs);
            step.run_until([Time::MAX; 2]);
        }
        self.run_until_quiet()
    }

    /// A final visit, or what else a node has to do at its end.
    fn make_last_calls(&mut self, index: usize, largest_time: Time) -> Result<(), Halt> {
        while self.nodes[index].1.finish_stage(&mut self.mesh, largest_time)? {
            self.run_until_quiet()?;
        }
        Ok(())
    }

    fn timed<'a>(&'a mut self, steps: &'a [usize]) -> impl Iterator<Item = &'a mut dyn Timed> {
        let nodes = self.nodes.iter_mut().enumerate().filter(|(index, _)| steps.contains(index));
        nodes.filter_map(|(_, (_, node))| node.timed())
    }

    fn run_until_quiet(&mut self) -> Result<(), Halt> {
        self.round()?;
        while !self.status.is_quiet() {
            if self.orders.pause {
                return Err(Halt::Paused);
            }
            self.round()?;
        }
        Ok(())
    }
}
