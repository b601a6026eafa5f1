//! How a job says that a change to its steps or state is on purpose.
//!
//! Each of these does nothing once it has been applied, or on fresh state, so it can stay in the code.

use std::rc::Rc;

use forebay_value::{Codec, Native};

use crate::commit::upgrade::Migration;
use crate::runtime::guard::guard_plainly;
use crate::{Data, Error, Job, Result};

impl Job {
    /// Gives what is stored under the name `old` to the step now named `new`.
    pub fn rename_step(&self, old: &str, new: &str) {
        self.graph.borrow_mut().upgrades.renamed.push((old.into(), new.into()));
    }

    /// Deletes what is stored for a step that the job no longer has.
    pub fn drop_step(&self, name: &str) {
        self.graph.borrow_mut().upgrades.dropped_steps.push(name.into());
    }

    /// Deletes a state that its step no longer has.
    pub fn drop_state(&self, step: &str, state: &str) {
        self.graph.borrow_mut().upgrades.dropped_states.push((step.into(), state.into()));
    }

    /// Converts every stored value of a state, once, when the job starts.
    ///
    /// For a list or map, `convert` gets each entry's value. A step's only state is named `state`.
    /// The `label` is stored with the state, to record that this migration is done. Several
    /// migrations of one state run in the order in which they are declared.
    pub fn migrate<Old: Data, New: Data>(
        &self,
        step: &str,
        state: &str,
        label: &str,
        convert: impl Fn(Old) -> Result<New> + 'static,
    ) {
        self.migrate_with::<Old, Native, New, Native>(step, state, label, convert);
    }

    /// As [`migrate`](Self::migrate), for a state that has or gets another codec.
    pub fn migrate_with<Old, OldCodec: Codec<Old>, New, NewCodec: Codec<New>>(
        &self,
        step: &str,
        state: &str,
        label: &str,
        convert: impl Fn(Old) -> Result<New> + 'static,
    ) {
        let place = format!("step {step:?}: migration {label:?} failed, and nothing was changed");
        let convert = move |old: &[u8]| {
            let mut new = Vec::new();
            guard_plainly(|| Ok(NewCodec::encode(&convert(OldCodec::decode(old)?)?, &mut new)?))
                .map_err(|error| Error::state(error).at(&place))?;
            Ok(new)
        };
        self.graph.borrow_mut().upgrades.migrations.push(Migration {
            step: step.into(),
            state: state.into(),
            label: label.into(),
            from: (OldCodec::NAME, OldCodec::shape()),
            to: (NewCodec::NAME, NewCodec::shape()),
            convert: Rc::new(convert),
        });
    }
}
