//! The SQLite file itself: pruning gives disk space back, and a copy needs no other file.

use std::{fs, path::Path};

use claw_protocol::{Event, Message, Segment, Sender};
use claw_store::{Batch, Id, Ids, Job, Outcome, SqlStore, Store as _};
use jiff::{SignedDuration, Timestamp};

const FORMAT_1: &str = include_str!("../../src/sql/schema-1.sql");

/// Fills the store at `path` with `count` settled messages of 4 KB.
async fn fill(path: &Path, at: Timestamp, count: usize) {
    let ids = Ids::after(Id::default());
    let mut batch = Batch::default();
    for number in 0..count {
        let id = ids.next(at);
        let message = Message::new(number.to_string(), vec![Segment::text("x".repeat(4000))]);
        let event = Event::new(
            "test:default:group:1".parse().unwrap(),
            Sender::new("mei", ""),
            at,
            message,
        );
        batch.accept(Job::new(id, event), Vec::new());
        batch.conclude(id, Outcome::Silent.into(), Vec::new());
    }
    SqlStore::open(path).unwrap().commit(batch.into()).await.unwrap();
}

#[tokio::test]
async fn the_file_shrinks_while_it_is_open() {
    for is_migrated in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("claw.db");
        if is_migrated {
            let old = rusqlite::Connection::open(&path).unwrap();
            old.execute_batch(&format!("{FORMAT_1}; PRAGMA user_version = 1")).unwrap();
        }
        let now = Timestamp::now();
        fill(&path, now - SignedDuration::from_hours(48), 1000).await;
        assert_eq!(folder.path().join("claw.db.format-1").exists(), is_migrated);
        let full = fs::metadata(&path).unwrap().len();

        let store = SqlStore::open(&path).unwrap();
        while store.prune(now + SignedDuration::from_hours(1), 300).await.unwrap() > 0 {}
        let pruned = fs::metadata(&path).unwrap().len();
        assert!(pruned < full / 8, "{pruned} of {full}");
    }
}

#[tokio::test]
async fn a_copy_is_whole_in_its_one_file_before_it_is_closed() {
    let folder = tempfile::tempdir().unwrap();
    let [original, copy, moved] = ["a.db", "b.db", "c.db"].map(|name| folder.path().join(name));
    fill(&original, Timestamp::now(), 10).await;
    let source = SqlStore::open(&original).unwrap();
    let target = SqlStore::open(&copy).unwrap();
    source.copy_to(&target).await.unwrap();
    fs::copy(&copy, &moved).unwrap();
    assert_eq!(SqlStore::open(&moved).unwrap().newest_id().await, source.newest_id().await);
}
