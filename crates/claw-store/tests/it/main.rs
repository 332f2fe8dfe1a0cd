//! Both databases, and a store from another crate, pass the suites that every store must.

mod limits;
mod newer;
#[cfg(unix)]
mod pooler;
#[cfg(unix)]
mod postgres;
mod space;

use claw_store::SqlStore;
use claw_testkit::MemoryStore;

#[tokio::test]
async fn a_store_from_another_crate_conforms() {
    claw_testkit::conformance::store(async || MemoryStore::new()).await;
    claw_testkit::conformance::archive(async || MemoryStore::new()).await;
}

#[tokio::test]
async fn sqlite_conforms() {
    let folder = tempfile::tempdir().unwrap();
    let empty = async || {
        let path = tempfile::tempdir_in(&folder).unwrap().keep().join("claw.db");
        SqlStore::open(&path).unwrap()
    };
    claw_testkit::conformance::store(&empty).await;
    claw_testkit::conformance::archive(&empty).await;
}
