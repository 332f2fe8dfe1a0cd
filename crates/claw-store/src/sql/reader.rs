//! Queries that only read. They are async, so that those of many callers can share one connection to PostgreSQL.

use async_trait::async_trait;
use futures::future::BoxFuture;

use super::db::{AsValue, Result, Row};

pub(super) type VisitRow<'a> = &'a mut (dyn FnMut(&dyn Row) -> Result<()> + Send);

/// Runs an async function of a [`Reader`] on a store: `run_read!(store, |db| session(db, &key))`.
macro_rules! run_read {
    ($store:expr, |$db:ident| $query:expr) => {
        $store.read(move |$db| Box::pin(async move { $query.await })).await
    };
}
pub(super) use run_read;

/// A connection that others may be reading through too. It has no transactions.
#[async_trait]
pub(super) trait Reader: Sync {
    /// Runs a query, and hands each of its rows to `visit`.
    async fn each(&self, sql: &str, values: &[&dyn AsValue], visit: VisitRow<'_>) -> Result<()>;
}

/// Some queries, and what is made of their rows.
pub(super) trait Read<T>:
    FnOnce(&dyn Reader) -> BoxFuture<'_, Result<T>> + Send + 'static
{
}

impl<T, F: FnOnce(&dyn Reader) -> BoxFuture<'_, Result<T>> + Send + 'static> Read<T> for F {}

impl dyn Reader + '_ {
    /// Runs a query, and returns what `read` makes of each row.
    pub(super) async fn all<T: Send>(
        &self,
        sql: &str,
        values: &[&dyn AsValue],
        mut read: impl FnMut(&dyn Row) -> Result<T> + Send,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(sql, values, &mut |row| read(row).map(|row| rows.push(row))).await?;
        Ok(rows)
    }

    /// Runs a query that has at most one row, and returns what `read` makes of it.
    pub(super) async fn one<T: Send>(
        &self,
        sql: &str,
        values: &[&dyn AsValue],
        read: impl FnMut(&dyn Row) -> Result<T> + Send,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, values, read).await?.pop())
    }
}
