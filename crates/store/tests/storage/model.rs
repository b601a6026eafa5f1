//! Random changes, made to a store and to a `BTreeMap` alike.

use fastrand::Rng;
use forebay_store::{Checkpoint, Error, Legacy, MemoryDisk, Objects, Rows, Store, StoreOptions};
use std::{cell::RefCell, collections::BTreeMap, ops::Deref, path::Path, sync::Arc};

pub type Model = BTreeMap<Vec<u8>, Vec<u8>>;

pub const MIB: usize = 1 << 20;
pub const END: &[u8] = &[0xff; 3];

pub fn objects(disk: &MemoryDisk) -> Objects {
    Objects::folder(Arc::new(disk.clone()), Path::new("/state")).unwrap()
}

/// The only store of a run, which therefore cleans up after earlier runs too.
pub struct Sole(Store, pub RefCell<Result<Legacy, Error>>);

impl Sole {
    pub fn retain(&self, live: &[Checkpoint]) -> Result<(), Error> {
        self.0.retain(live)?;
        let in_use = self.inherited().into_iter().collect();
        let mut legacy = self.1.borrow_mut();
        let swept = legacy.as_mut().map_err(|error| error.clone())?.sweep(live, &in_use);
        swept.inspect_err(|error| *legacy = Err(error.clone()))
    }
}

impl Deref for Sole {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.0
    }
}

pub fn open(disk: &MemoryDisk, from: Option<&Checkpoint>, seed: Option<u64>) -> Sole {
    let store = Store::open(&objects(disk), from.cloned(), StoreOptions::new(MIB, seed)).unwrap();
    Sole(store, RefCell::new(Legacy::survey(&objects(disk))))
}

/// Keys of many lengths, some of which start with others.
pub fn key(number: u32) -> Vec<u8> {
    let mut key = ((number % 7) as u16).to_be_bytes().to_vec();
    key.extend_from_slice(b"table-");
    key.extend_from_slice((number / 7).to_string().as_bytes());
    key
}

pub fn change(random: &mut Rng, model: &mut Model, keys: u32, count: usize) -> Rows {
    let mut rows = Rows::default();
    for _ in 0..count {
        let key = key(random.u32(..keys));
        if random.u8(..5) == 0 {
            rows.delete(&key);
            model.remove(&key);
        } else {
            let length = if random.u16(..300) == 0 { 9000 } else { random.usize(..40) };
            let mut value = vec![0; length];
            random.fill(&mut value);
            rows.put(&key, &value);
            model.insert(key, value);
        }
    }
    rows
}

pub fn checkpoint(store: &Store) -> Result<Checkpoint, Error> {
    Ok(store.begin_checkpoint()?.wait()?.unwrap())
}

pub fn scanned(store: &Store, from: &[u8], until: &[u8]) -> Result<Model, Error> {
    let (mut scan, mut rows) = (store.scan(from, until)?, Model::new());
    while let Some((key, value)) = scan.next()? {
        assert!(rows.last_key_value().is_none_or(|(last, _)| **last < *key));
        rows.insert(key.to_vec(), value.to_vec());
    }
    Ok(rows)
}

pub fn looked_up(store: &Store, numbers: impl Iterator<Item = u32>) -> Result<Model, Error> {
    let keys: Vec<Vec<u8>> = numbers.map(key).collect();
    let mut rows = Model::new();
    store.get_many(&keys.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut |nth, value| {
        assert!(rows.insert(keys[nth].clone(), value.to_vec()).is_none());
    })?;
    Ok(rows)
}

#[track_caller]
pub fn assert_holds(store: &Store, model: &Model, keys: u32) {
    assert!(looked_up(store, 0..keys).unwrap() == *model, "lookups differ from the model");
    assert!(scanned(store, &[], END).unwrap() == *model, "a scan differs from the model");
}

/// Enough writes for several merges of a store of one MiB.
pub fn churn(store: &Store, random: &mut Rng, model: &mut Model, keys: u32) {
    for _ in 0..30 {
        store.write(&change(random, model, keys, 500)).unwrap();
    }
}

pub fn tables(disk: &MemoryDisk) -> Vec<(std::path::PathBuf, u64)> {
    let mut files = disk.files();
    files.retain(|(path, _)| path.starts_with("/state/store/tables"));
    files
}
