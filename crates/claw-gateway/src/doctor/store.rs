//! The store: whether it opens, which nodes run on it, and whether it is intact.

use std::time::Duration;

use claw_store::{SqlStore, StoreError};
use futures::{FutureExt as _, future::ready};
use tokio::time::timeout;

use super::{Check, Finding};
use crate::{DataDir, StartError};

const SUBJECT: &str = "store";
const RESTORE: &str =
    "stop the gateway, move the damaged store aside, and restore a backup with `claw store copy`";

/// Opens the store, and returns how many nodes run on it and the check that yields its finding.
pub(super) async fn check(folder: &DataDir, time_limit: Duration) -> (usize, Check<'static>) {
    let finding = match open(folder).await {
        Ok(Some((store, nodes))) => {
            let summary = match folder.is_shared() {
                true => format!("PostgreSQL answers; nodes: [{}]", nodes.join(", ")),
                false => "SQLite opens".to_owned(),
            };
            return (nodes.len(), check_integrity(store, summary, time_limit).boxed_local());
        }
        Ok(None) => Finding::ok(SUBJECT, "nothing is stored yet"),
        Err(StartError::Database(error)) => {
            let remedy = "check gateway.store, and that the database exists and is running";
            Finding::failure(SUBJECT, error, remedy)
        }
        Err(error @ StartError::Store { error: StoreError::Unreadable(_), .. }) => {
            Finding::failure(SUBJECT, error, RESTORE)
        }
        Err(error) => {
            let remedy = "run this as the gateway's user, and check the disk of gateway.data_dir";
            Finding::failure(SUBJECT, error, remedy)
        }
    };
    (0, ready(finding).boxed_local())
}

/// Returns the store, if there is one, and the names of its nodes.
async fn open(folder: &DataDir) -> Result<Option<(SqlStore, Vec<String>)>, StartError> {
    let Some(store) = folder.store().await? else { return Ok(None) };
    let nodes = store.nodes().await.map_err(|error| folder.store_error(error))?;
    Ok(Some((store, nodes)))
}

async fn check_integrity(store: SqlStore, summary: String, time_limit: Duration) -> Finding {
    let unfinished = match timeout(time_limit, store.check_integrity()).await {
        Ok(Ok(())) => return Finding::ok(SUBJECT, format!("{summary}; no damage was found")),
        Ok(Err(StoreError::Unreadable(fault))) => {
            return Finding::failure(SUBJECT, format!("it is damaged: {fault}"), RESTORE);
        }
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("it takes over {} s, so raise --timeout", time_limit.as_secs()),
    };
    Finding::warning(
        SUBJECT,
        format!("{summary}; the integrity check did not finish: {unfinished}"),
    )
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    async fn examine(folder: &DataDir) -> Finding {
        let (_, check) = check(folder, Duration::from_secs(60)).await;
        check.await
    }

    #[tokio::test]
    async fn a_corrupt_page_is_found_though_the_store_opens() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = DataDir::new(temporary.path());
        let path = temporary.path().join("claw.db");
        assert_eq!(examine(&folder).await, Finding::ok(SUBJECT, "nothing is stored yet"));
        assert!(!path.exists());

        drop(folder.create_store().await.unwrap());
        let intact = fs::read(&path).unwrap();
        assert_eq!(examine(&folder).await.detail, "SQLite opens; no damage was found");

        let damaged = tempfile::tempdir().unwrap();
        let mut bytes = intact;
        bytes[4096..8192].fill(0xFF);
        fs::write(damaged.path().join("claw.db"), bytes).unwrap();
        let finding = examine(&DataDir::new(damaged.path())).await;
        assert!(finding.detail.starts_with("it is damaged: "), "{finding:?}");
        assert_eq!(finding.remedy.as_deref(), Some(RESTORE));
    }

    #[tokio::test]
    async fn a_wal_without_its_database_is_not_taken_for_a_new_folder() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = DataDir::new(temporary.path());
        fs::write(temporary.path().join("claw.db-wal"), [1; 5000]).unwrap();
        let finding = examine(&folder).await;
        assert!(finding.detail.contains("is missing") && finding.remedy.is_some(), "{finding:?}");
        assert!(folder.create_store().await.is_err());
        assert!(!temporary.path().join("claw.db").exists());
    }
}
