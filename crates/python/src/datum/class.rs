//! A Python class as stored values name it: a label and field names, with no Python in it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::python::Maker;

pub struct Class {
    /// As the encoding takes it. A record with no label is a dict.
    pub label: &'static str,
    pub fields: &'static [&'static str],
    /// How this run makes its objects, once that has been found out.
    maker: Mutex<Option<Arc<Maker>>>,
}

/// Serde wants names that last for ever. There are as many classes as the program and its state have.
static ALL: Mutex<BTreeMap<(String, Vec<String>), &'static Class>> = Mutex::new(BTreeMap::new());

thread_local! {
    static RECENT: Cell<[Option<&'static Class>; 8]> = const { Cell::new([None; 8]) };
}

impl Class {
    /// How the label of a class starts if its objects are stored as one plain value.
    pub const WRAPS: char = '=';

    /// The one class with this label, as it is stored, and these fields.
    pub fn of(label: &str, fields: &[impl AsRef<str>]) -> &'static Self {
        let names = Vec::from_iter(fields.iter().map(|name| name.as_ref().to_owned()));
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        let class = *all.entry((label.into(), names)).or_insert_with_key(|(label, names)| {
            let mark =
                if label.is_empty() { String::new() } else { forebay_value::LABEL_MARK.into() };
            let fields = Vec::from_iter(names.iter().map(|name| &*name.clone().leak())).leak();
            Box::leak(Box::new(Self {
                label: (mark + label).leak(),
                fields,
                maker: Mutex::default(),
            }))
        });
        let mut recent = RECENT.get();
        recent.rotate_right(1);
        recent[0] = Some(class);
        RECENT.set(recent);
        class
    }

    /// The class with this label whose objects are stored as one plain value.
    #[inline]
    pub fn wrapper(label: &str) -> &'static Self {
        Self::recent(label).unwrap_or_else(|| Self::of(label, &[""; 0]))
    }

    /// The class that a value with this label most likely has.
    #[inline]
    pub fn recent(label: &str) -> Option<&'static Self> {
        RECENT.get().into_iter().flatten().find(|class| class.name() == label)
    }

    pub fn name(&self) -> &'static str {
        self.label.get(1..).unwrap_or_default()
    }

    #[inline]
    pub fn position(&self, field: &str) -> Option<usize> {
        self.fields.iter().position(|name| *name == field)
    }

    #[inline]
    pub fn maker(&self) -> Option<Arc<Maker>> {
        self.maker.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set_maker(&self, maker: Option<Arc<Maker>>) {
        let old = std::mem::replace(
            &mut *self.maker.lock().unwrap_or_else(PoisonError::into_inner),
            maker,
        );
        drop(old);
    }

    /// A notebook may have defined its classes anew since the last run.
    pub fn forget_makers() {
        let all =
            Vec::from_iter(ALL.lock().unwrap_or_else(PoisonError::into_inner).values().copied());
        all.into_iter().for_each(|class| class.set_maker(None));
    }
}

impl PartialEq for Class {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
