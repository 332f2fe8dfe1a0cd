//! A connection that is taken from the pool. Statements can be sent on it without waiting for earlier answers.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use deadpool_postgres::Object;
use futures::{FutureExt as _, TryStreamExt as _, future::maybe_done};
use tokio::time::timeout;
use tokio_postgres::{Error, Row, Statement};

use super::{
    dialect::{Parameters, to_postgres_dialect},
    error::{checked, timed_out},
};
use crate::{
    StoreError,
    sql::{
        damage::Damage,
        db::{AsValue, Result, require_row},
        reader::{Reader, VisitRow},
    },
};

/// How long the database may take to answer, after which the connection is given up.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Link {
    /// This is `None` only while the link is being dropped.
    client: Option<Object>,
    pub(super) damage: Arc<Damage>,
    /// Whether the connection must be closed, and not go back to the pool.
    is_broken: AtomicBool,
}

/// A statement that has yet to be sent.
pub(super) struct Queued {
    pub(super) sql: &'static str,
    pub(super) parameters: Parameters,
    /// Names the row that it must change or find, if there is one.
    pub(super) required: Option<String>,
}

impl Link {
    pub(super) fn new(client: Object, damage: Arc<Damage>) -> Self {
        Self { client: Some(client), damage, is_broken: false.into() }
    }

    pub(super) fn client(&self) -> Result<&Object> {
        let client = self.client.as_ref().filter(|_| !self.is_broken.load(Ordering::Relaxed));
        client.ok_or_else(|| StoreError::Unavailable("the connection is lost".into()))
    }

    pub(super) fn give_up(&self) {
        self.is_broken.store(true, Ordering::Relaxed);
    }

    /// Waits for an answer of the database. After a timeout the connection counts as lost.
    pub(super) async fn wait<T>(
        &self,
        answer: impl Future<Output = Result<T, Error>>,
    ) -> Result<T> {
        let Ok(answer) = timeout(ANSWER_TIMEOUT, answer).await else {
            self.give_up();
            return Err(timed_out());
        };
        checked(answer, &self.damage)
    }

    pub(super) async fn prepare(&self, sql: &str, parameters: &Parameters) -> Result<Statement> {
        let sql = to_postgres_dialect(sql);
        self.wait(self.client()?.prepare_typed_cached(&sql, &parameters.types)).await
    }

    /// Sends all of `queued` at once, and returns the rows of each, or else the first error.
    pub(super) async fn pipeline(&self, queued: Vec<Queued>) -> Result<Vec<Vec<Row>>> {
        let mut statements = HashMap::new();
        for Queued { sql, parameters, .. } in &queued {
            if !statements.contains_key(sql) {
                statements.insert(*sql, self.prepare(sql, parameters).await?);
            }
        }
        let client = self.client()?;
        let mut answers = Vec::new();
        for Queued { sql, parameters, .. } in &queued {
            let mut answer = Box::pin(maybe_done(query(client, &statements[sql], parameters)));
            // A statement is sent when its future is first polled, so this fixes their order.
            answer.as_mut().now_or_never();
            answers.push(answer);
        }

        let mut results = Vec::new();
        for (mut answer, Queued { required, .. }) in answers.into_iter().zip(&queued) {
            let output = async {
                answer.as_mut().await;
                answer.as_mut().take_output().transpose()
            };
            let (rows, count) = self.wait(output).await?.unwrap_or_default();
            required.iter().try_for_each(|row| require_row(count, row))?;
            results.push(rows);
        }
        Ok(results)
    }
}

#[async_trait]
impl Reader for Link {
    async fn each(&self, sql: &str, values: &[&dyn AsValue], visit: VisitRow<'_>) -> Result<()> {
        let parameters = Parameters::new(values);
        let statement = self.prepare(sql, &parameters).await?;
        let (rows, _) = self.wait(query(self.client()?, &statement, &parameters)).await?;
        rows.iter().try_for_each(|row| self.damage.visit_row(row, visit))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Some(client) = self.client.take_if(|_| *self.is_broken.get_mut()) {
            drop(Object::take(client));
        }
    }
}

/// Runs a statement, and returns its rows and how many rows it has changed or found.
async fn query(
    client: &Object,
    statement: &Statement,
    parameters: &Parameters,
) -> Result<(Vec<Row>, usize), Error> {
    let mut stream = pin!(client.query_raw(statement, parameters.values()).await?);
    let rows = stream.as_mut().try_collect().await?;
    Ok((rows, stream.rows_affected().unwrap_or(0) as usize))
}
