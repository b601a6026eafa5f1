//! What the finish of a job asks of the step.

use forebay_value::Time;

use super::{ProcessNode, Purpose, Stage};
use crate::runtime::finish::{NO_TIMES, Timed, Times};
use crate::state::keyed::Keyed;
use crate::state::walk::Walk;
use crate::{Data, Handler, Result};

impl<K: Data, T: Data, H: Handler<K, T>> Timed for ProcessNode<K, T, H> {
    fn latest_held(&self) -> Option<Time> {
        self.latest_held
    }

    fn run_until(&mut self, until: Times) {
        (self.stage, self.until) = (Stage::Finishing, until);
    }

    fn jump_to(&mut self, times: Times) {
        self.run_until(times);
        let scene = &mut self.calls.scene;
        (scene.watermark, scene.clock) = (scene.watermark.max(times[0]), scene.clock.max(times[1]));
    }

    fn next_due(&mut self, by_clock: bool, until: Time) -> Result<Option<Time>> {
        let Keyed { wakes, clock_wakes, .. } = &mut self.calls.keyed;
        if by_clock { clock_wakes.peek(until) } else { wakes.peek(until) }
    }

    fn begin_measuring(&mut self) -> Result<()> {
        let keyed = &mut self.calls.keyed;
        if keyed.wakes.earliest().or(keyed.clock_wakes.earliest()).is_some() {
            self.walk = Some((Walk::begin(keyed)?, Purpose::FindDeadlines));
        }
        self.stage = Stage::Measuring;
        Ok(())
    }

    fn end_measuring(&mut self) -> Times {
        self.stage = Stage::Finishing;
        std::mem::replace(&mut self.deadlines, NO_TIMES)
    }

    fn cut_off(&mut self, cutoffs: Times) {
        self.calls.scene.cutoffs = cutoffs;
    }
}
