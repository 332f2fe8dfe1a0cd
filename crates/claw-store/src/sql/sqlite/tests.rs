//! Full disks, damaged files and other processes.

use std::{fs, path::PathBuf};

use claw_protocol::transcript::Entry;

use super::*;
use crate::{Id, Store as _};

fn log(position: u64, text: &str) -> Arc<Batch> {
    let mut batch = Batch::default();
    batch.log("main".into(), position, Id::default(), Entry::user(text));
    batch.into()
}

async fn execute(store: &SqlStore, sql: &'static str) {
    store.call(move |db| db.each(sql, &[], &mut |_| Ok(()))).await.unwrap();
}

#[tokio::test]
async fn a_full_disk_fails_the_commit_and_the_store_recovers() {
    let store = SqlStore::in_memory().unwrap();
    execute(&store, "PRAGMA max_page_count = 1").await;
    let error = store.commit(log(0, &"x".repeat(100_000))).await.unwrap_err();
    assert!(matches!(&error, StoreError::Unavailable(why) if why.contains("full")), "{error}");
    execute(&store, "PRAGMA max_page_count = 10000").await;
    store.commit(log(0, &"x".repeat(100_000))).await.unwrap();
}

#[tokio::test]
async fn a_damaged_log_is_an_error_and_not_an_empty_session() {
    for damage in
        ["UPDATE log SET entry = '{' WHERE position = 1", "DELETE FROM log WHERE position = 0"]
    {
        let store = SqlStore::in_memory().unwrap();
        store.commit(log(0, "one")).await.unwrap();
        store.commit(log(1, "two")).await.unwrap();
        execute(&store, damage).await;
        assert!(
            matches!(store.session(&"main".into()).await, Err(StoreError::Unreadable(_))),
            "{damage}"
        );
    }
}

#[tokio::test]
async fn another_process_is_noticed_and_a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("claw.db");
    let ours = SqlStore::open(&path).unwrap();
    let theirs = SqlStore::open(&path).unwrap();
    ours.commit(log(0, "one")).await.unwrap();
    assert!(!ours.changed_elsewhere().await.unwrap());
    theirs.commit(log(1, "two")).await.unwrap();
    assert!(ours.changed_elsewhere().await.unwrap());
    execute(&theirs, "PRAGMA user_version = 999").await;
    assert!(matches!(SqlStore::open(&path), Err(StoreError::TooNew { found: 999, .. })));
}

#[test]
fn a_file_that_is_no_database_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("claw.db");
    fs::write(&path, "not a database ".repeat(100)).unwrap();
    assert!(matches!(SqlStore::open(&path), Err(StoreError::Unreadable(_))));
    assert_eq!(fs::read_to_string(&path).unwrap(), "not a database ".repeat(100));
}

const PAGE: usize = 4096;

/// The bytes of a store's files, as a kill would leave them.
struct Files {
    database: Vec<u8>,
    wal: Vec<u8>,
}

impl Files {
    /// Returns a store with one entry. If `is_checkpointed`, its tables are in the database file and not in the WAL.
    async fn of_a_killed_store(is_checkpointed: bool) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("claw.db");
        let store = SqlStore::open(&path).unwrap();
        if is_checkpointed {
            execute(&store, "PRAGMA wal_checkpoint(TRUNCATE)").await;
        }
        store.commit(log(0, "one")).await.unwrap();
        Self { database: fs::read(&path).unwrap(), wal: fs::read(wal_of(&path)).unwrap() }
    }
}

fn wal_of(database: &Path) -> PathBuf {
    database.with_extension("db-wal")
}

/// Writes the files of a store, and returns their folder and the path of the database.
fn plant(database: Option<&[u8]>, wal: &[u8]) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("claw.db");
    if let Some(bytes) = database {
        fs::write(&path, bytes).unwrap();
    }
    fs::write(wal_of(&path), wal).unwrap();
    (folder, path)
}

#[tokio::test]
async fn a_lost_database_file_is_refused_and_its_wal_is_left_alone() {
    let Files { database, wal } = Files::of_a_killed_store(true).await;
    for (bytes, fault) in [
        (None, "is missing"),
        (Some(&database[..0]), "is empty"),
        (Some(&database[..1]), "is cut short"),
        (Some(&database[..PAGE]), "is cut short"),
        (Some(&database[..database.len() - 1]), "is cut short"),
        (Some(&vec![7; database.len()][..]), "not a database"),
    ] {
        let (_folder, path) = plant(bytes, &wal);
        let error = SqlStore::open(&path).err().expect(fault).to_string();
        assert!(error.contains(fault), "{error}");
        assert!(fs::read(wal_of(&path)).unwrap() == wal, "{fault}");
        assert!(fs::read(&path).ok().as_deref() == bytes, "{fault}");
    }
    let (_folder, path) = plant(Some(&database), &wal);
    let session = SqlStore::open(&path).unwrap().session(&"main".into()).await.unwrap();
    assert_eq!(session.end(), 1);
}

#[tokio::test]
async fn a_first_start_that_is_killed_at_any_moment_opens() {
    let Files { database, wal } = Files::of_a_killed_store(false).await;
    assert_eq!(database.len(), PAGE, "the first page is written before the WAL");
    let mut moments = vec![(None, &wal[..0]), (Some(&database[..0]), &wal[..0])];
    // These end inside the header, inside a frame, and exactly after each frame.
    let lengths = [0, 20].into_iter().chain((32..=wal.len()).step_by((24 + PAGE) / 2));
    moments.extend(lengths.map(|length| (Some(&database[..]), &wal[..length])));
    for (database, wal) in moments {
        let (_folder, path) = plant(database, wal);
        let store = SqlStore::open(&path).unwrap();
        store.session(&"main".into()).await.unwrap();
    }
}

#[tokio::test]
async fn a_checkpoint_that_is_killed_halfway_opens() {
    let Files { database, wal } = Files::of_a_killed_store(false).await;
    let (_folder, path) = plant(Some(&database), &wal);
    Connection::open(&path).unwrap().execute_batch("PRAGMA wal_checkpoint(FULL)").unwrap();
    let whole = fs::read(&path).unwrap();
    let (_folder, path) = plant(Some(&whole[..whole.len() / 2]), &wal);
    let store = SqlStore::open(&path).unwrap();
    assert_eq!(store.session(&"main".into()).await.unwrap().end(), 1);
    assert_eq!(store.check_integrity().await, Ok(()));
}

/// Returns a store in which the root page of the table `log` is overwritten.
fn with_a_corrupt_log(folder: &Path) -> SqlStore {
    let path = folder.join("claw.db");
    drop(SqlStore::open(&path).unwrap());
    let sql = "SELECT rootpage FROM sqlite_schema WHERE name = 'log'";
    let page: u32 = Connection::open(&path).unwrap().query_row(sql, [], |row| row.get(0)).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    bytes[(page as usize - 1) * PAGE..][..PAGE].fill(0xFF);
    fs::write(&path, bytes).unwrap();
    SqlStore::open(&path).unwrap()
}

#[tokio::test]
async fn a_corrupt_page_is_remembered_after_a_read_a_write_or_a_check() {
    for way in ["read", "write", "check"] {
        let folder = tempfile::tempdir().unwrap();
        let store = with_a_corrupt_log(folder.path());
        assert_eq!(store.damage(), None);
        let result = match way {
            "read" => store.session(&"main".into()).await.map(drop),
            "write" => store.commit(log(0, "one")).await.map(drop),
            _ => store.check_integrity().await,
        };
        assert!(matches!(result, Err(StoreError::Unreadable(_))), "{way}: {result:?}");
        store.document("healthy").await.unwrap();
        assert!(store.damage().unwrap().starts_with("the store is damaged: "), "{way}");
    }
}

#[tokio::test]
async fn garbled_text_is_damage_and_json_of_an_unknown_shape_is_not() {
    for (update, is_damage) in [
        ("UPDATE log SET entry = substr(entry, 1, 9)", true),
        ("UPDATE log SET entry = CAST(x'ff' AS TEXT)", true),
        ("UPDATE log SET entry = '{\"later\": 1}'", false),
    ] {
        let store = SqlStore::in_memory().unwrap();
        store.commit(log(0, "one")).await.unwrap();
        execute(&store, update).await;
        store.session(&"main".into()).await.unwrap_err();
        assert_eq!(store.damage().is_some(), is_damage, "{update}");
    }
}
