//! What rescaling needs of SlateDB: key ranges split and merge without a table being rewritten,
//! and a database has one writer.

use futures::TryStreamExt;
use slatedb::bytes::Bytes;
use slatedb::config::{CheckpointOptions, CheckpointScope};
use slatedb::object_store::{ObjectStore, memory::InMemory};
use slatedb::{CloneSourceSpec, Db, Settings, admin::Admin};
use std::ops::Bound::{Excluded, Included};
use std::sync::Arc;

async fn open(path: &str, objects: &Arc<dyn ObjectStore>) -> Db {
    let settings = Settings { wal_enabled: false, compactor_options: None, ..Settings::default() };
    Db::builder(path, objects.clone()).with_settings(settings).build().await.unwrap()
}

async fn source(path: &str, db: &Db) -> CloneSourceSpec {
    let options = CheckpointOptions::default();
    let checkpoint = db.create_checkpoint(CheckpointScope::All, &options).await.unwrap();
    CloneSourceSpec::with_checkpoint(path, checkpoint.id)
}

async fn rows(db: &Db) -> Vec<(u8, u8)> {
    let (mut scan, mut rows) = (db.scan(..).await.unwrap(), Vec::new());
    while let Some(row) = scan.next().await.unwrap() {
        rows.push((row.key[0], row.value[0]));
    }
    rows
}

#[tokio::test(start_paused = true)]
async fn key_ranges_split_and_merge_without_a_rewrite() {
    let objects: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
    let whole = open("whole", &objects).await;
    for group in 0..4 {
        whole.put([group], [0]).await.unwrap();
    }
    let whole = source("whole", &whole).await;

    let mut halves = Vec::new();
    for (path, start) in [("low", 0), ("high", 2)] {
        let range = (Included(Bytes::from(vec![start])), Excluded(Bytes::from(vec![start + 2])));
        let admin = Admin::builder(path, objects.clone()).build();
        let clone = admin.create_clone_builder_from_source(whole.clone());
        clone.with_projection_range(Some(range)).build().await.unwrap();
        let half = open(path, &objects).await;
        assert_eq!(rows(&half).await, [(start, 0), (start + 1, 0)]);
        half.put([start], [1]).await.unwrap();
        halves.push(source(path, &half).await);
    }

    let admin = Admin::builder("merged", objects.clone()).build();
    let union = admin.create_clone_builder_from_source(halves[0].clone());
    union.with_source(halves[1].clone()).build().await.unwrap();
    assert_eq!(rows(&open("merged", &objects).await).await, [(0, 1), (1, 0), (2, 1), (3, 0)]);

    let files: Vec<_> = objects.list(None).try_collect().await.unwrap();
    let tables = files.iter().filter(|file| file.location.as_ref().contains("/compacted/"));
    assert_eq!(tables.count(), 3, "one for the first rows and one for each half's change");
}

#[tokio::test(start_paused = true)]
async fn a_second_writer_fences_the_first() {
    let objects: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
    let (first, second) = (open("db", &objects).await, open("db", &objects).await);
    assert!(first.put([1], [1]).await.is_err() || first.flush().await.is_err());
    assert_eq!(rows(&second).await, []);
}
