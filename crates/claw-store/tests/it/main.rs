//! The SQLite store passes the suite that every store must.
#![cfg(feature = "sqlite")]

use claw_store::SqliteStore;

#[tokio::test]
async fn sqlite_conforms() {
    let folder = tempfile::tempdir().unwrap();
    claw_testkit::conformance::store(async || {
        let path = tempfile::tempdir_in(&folder).unwrap().keep().join("claw.db");
        SqliteStore::open(&path).unwrap()
    })
    .await;
}
