//! What a running job says.

use std::sync::{Arc, Mutex};

use forebay::Control;

use super::eventually;

#[derive(Clone, Default)]
pub struct Notices(Arc<Mutex<String>>);

impl Notices {
    pub fn of(control: &Control) -> Self {
        let notices = Self::default();
        let heard = notices.0.clone();
        control.on_notice(move |notice| *heard.lock().unwrap() += &format!("{notice}\n"));
        notices
    }

    pub fn text(&self) -> String {
        self.0.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn wait_for(&self, words: &str) {
        eventually(|| self.text().contains(words));
    }
}
