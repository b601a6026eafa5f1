//! Several stores go on from one checkpoint, each with a part of its keys.

use crate::model::*;
use fastrand::Rng;
use forebay_store::{Checkpoint, Legacy, MemoryDisk, Rows, Store, StoreOptions};
use std::collections::BTreeSet;

const HALVES: [(u16, u16); 2] = [(0, 2), (3, 6)];

fn open_part(disk: &MemoryDisk, from: &Checkpoint, groups: (u16, u16)) -> Store {
    let options = StoreOptions { groups, ..StoreOptions::new(MIB, Some(9)) };
    Store::open(&objects(disk), Some(from.clone()), options).unwrap()
}

fn part_of(model: &Model, (first, last): (u16, u16)) -> Model {
    let range = first.to_be_bytes().to_vec()..(last + 1).to_be_bytes().to_vec();
    model.range(range).map(|(key, value)| (key.clone(), value.clone())).collect()
}

#[test]
fn one_half_merges_away_the_tables_that_the_other_still_reads() {
    let (disk, mut model) = (MemoryDisk::default(), Model::new());
    let whole = open(&disk, None, Some(1));
    churn(&whole, &mut Rng::with_seed(1), &mut model, 2000);
    let from = checkpoint(&whole).unwrap();
    whole.retain(std::slice::from_ref(&from)).unwrap();
    whole.close().unwrap();
    let inherited = tables(&disk);

    let mut legacy = Legacy::survey(&objects(&disk)).unwrap();
    let stores = HALVES.map(|groups| open_part(&disk, &from, groups));
    let mut models = HALVES.map(|groups| part_of(&model, groups));
    let mut rewrite = |half: usize, models: &mut [Model; 2]| {
        for round in 0..200u8 {
            let mut rows = Rows::default();
            for (key, value) in &mut models[half] {
                *value = vec![round; 30];
                rows.put(key, value);
            }
            stores[half].write(&rows).unwrap();
            let live = stores.each_ref().map(|store| checkpoint(store).unwrap());
            let in_use = BTreeSet::from_iter(stores.iter().flat_map(Store::inherited));
            stores.iter().for_each(|store| store.retain(&live).unwrap());
            legacy.sweep(&live, &in_use).unwrap();
        }
    };

    rewrite(0, &mut models);
    assert_eq!(scanned(&stores[0], &[], END).unwrap(), models[0], "foreign rows are dropped");
    assert_eq!(scanned(&stores[1], &[0, 3], END).unwrap(), models[1]);
    assert!(tables(&disk).iter().any(|table| inherited.contains(table)));

    rewrite(1, &mut models);
    assert_eq!(scanned(&stores[1], &[], END).unwrap(), models[1]);
    assert!(tables(&disk).iter().all(|table| !inherited.contains(table)));
}
