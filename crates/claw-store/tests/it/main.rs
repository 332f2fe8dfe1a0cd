//! The SQLite store passes the suites that every store must.
#![cfg(feature = "sqlite")]

use claw_store::SqliteStore;

#[tokio::test]
async fn sqlite_conforms() {
    let folder = tempfile::tempdir().unwrap();
    let empty = async || {
        let path = tempfile::tempdir_in(&folder).unwrap().keep().join("claw.db");
        SqliteStore::open(&path).unwrap()
    };
    claw_testkit::conformance::store(&empty).await;
    claw_testkit::conformance::archive(&empty).await;
}
