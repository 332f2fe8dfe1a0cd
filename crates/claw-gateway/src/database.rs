//! Checks and opens a `gateway.store` that names PostgreSQL.

use claw_protocol::Secret;
use claw_store::{SqlStore, StoreError};

#[cfg(feature = "postgres")]
pub(crate) fn check(url: &Secret) -> Result<(), StoreError> {
    SqlStore::check_url(url.expose())
}

/// Connects to the database. If `node` is given, this process joins the deployment under that name.
#[cfg(feature = "postgres")]
pub(crate) async fn open(url: &Secret, node: Option<&str>) -> Result<SqlStore, StoreError> {
    match node {
        Some(name) => SqlStore::join(url.expose(), name).await,
        None => SqlStore::connect(url.expose()).await,
    }
}

#[cfg(not(feature = "postgres"))]
pub(crate) fn check(_: &Secret) -> Result<(), StoreError> {
    Err(missing_feature())
}

#[cfg(not(feature = "postgres"))]
pub(crate) async fn open(_: &Secret, _: Option<&str>) -> Result<SqlStore, StoreError> {
    Err(missing_feature())
}

#[cfg(not(feature = "postgres"))]
fn missing_feature() -> StoreError {
    StoreError::Misconfigured(
        "this build has only SQLite; build it with the feature `postgres`".into(),
    )
}

/// Returns `HOST-PID`, which differs even between the nodes of one machine.
pub(crate) fn default_node_name() -> String {
    let host = std::fs::read_to_string("/etc/hostname").ok();
    let host = host
        .or_else(|| ["HOSTNAME", "COMPUTERNAME"].iter().find_map(|name| std::env::var(name).ok()));
    format!("{}-{}", host.as_deref().map_or("node", str::trim), std::process::id())
}
