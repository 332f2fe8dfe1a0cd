//! Connects to the database: parses its URL, keeps a pool of connections, and migrates the tables.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use deadpool_postgres::{Hook, HookError, Manager, Pool, PoolError, Runtime};
use futures::{
    FutureExt as _,
    future::{BoxFuture, Shared, WeakShared},
};
use tokio::{
    runtime::Handle,
    time::{Instant, timeout},
};
use tokio_postgres::{Config, config::SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

use super::{connection::Connection, error::describe, link::Link, tls::Trust};
use crate::{
    SqlStore, StoreError,
    sql::{
        commits::stopped,
        damage::Damage,
        db::Result,
        lock,
        migrate::{FORMAT, pending, tables_of},
        reader::Read,
    },
};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a call waits for a free connection.
const POOL_TIMEOUT: Duration = Duration::from_secs(10);
/// Reads that begin within this time of each other share a connection, so that they travel and are answered together.
/// Later ones take another, and so do not wait behind a slow one.
const SHARE_FOR: Duration = Duration::from_millis(20);
/// The settings of each connection. A node that freezes in a transaction must not keep its locks. Plans are cached,
/// so a plan that was made while its table was empty must still use the index.
///
/// These are set after connecting, since PgBouncer refuses the `options` start-up parameter. A setting that the URL's
/// own `options` gives is left as it is.
pub(super) const SET_UP: &str = "SELECT set_config(name, wanted, false) FROM (VALUES
        ('idle_in_transaction_session_timeout', '4s'), ('client_min_messages', 'warning'),
        ('enable_seqscan', 'off'), ('jit', 'off')
    ) AS own (name, wanted) JOIN pg_settings USING (name) WHERE source <> 'client'";
/// The scripts that only PostgreSQL runs. Each follows the shared migration with the same number.
const OWN_SCRIPTS: [&str; FORMAT as usize] =
    [include_str!("cluster-1.sql"), "", include_str!("cluster-3.sql")];

type TakeLink = BoxFuture<'static, Result<Arc<Link>>>;

pub(super) struct Server {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    pub(super) damage: Arc<Damage>,
    pool: Pool,
    /// The connection that the latest reads share, and when the first of them began. It goes back with the last.
    reading: Mutex<Option<(WeakShared<TakeLink>, Instant)>>,
}

impl Server {
    pub(super) async fn reach(url: &str) -> Result<Arc<Self>> {
        let (config, trust) = parse(url)?;
        let tls = trust.connector()?;
        let set_up = Hook::async_fn(|client, _| {
            Box::pin(async move {
                match timeout(CONNECT_TIMEOUT, client.batch_execute(SET_UP)).await {
                    Ok(result) => result.map_err(HookError::Backend),
                    Err(_) => Err(HookError::message("the database does not answer")),
                }
            })
        });
        let pool = Pool::builder(Manager::new(config.clone(), tls.clone()))
            .post_create(set_up)
            .max_size(SqlStore::CONNECTIONS)
            .wait_timeout(Some(POOL_TIMEOUT))
            .create_timeout(Some(CONNECT_TIMEOUT * 2))
            .runtime(Runtime::Tokio1);
        let pool = pool.build().map_err(misconfigured)?;
        let server = Self { config, tls, damage: Arc::default(), pool, reading: Mutex::default() };
        server.migrate().await?;
        Ok(Arc::new(server))
    }

    /// Runs `call` with a connection of the pool. SQLite needs the queries to be blocking code, so this uses a blocking
    /// thread.
    pub(super) async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let connection = Connection::new(self.take_link().await?, Handle::current());
        let done = tokio::task::spawn_blocking(move || call(&connection)).await;
        done.map_err(|error| StoreError::Unavailable(error.to_string()))?
    }

    pub(super) async fn read<T: Send + 'static>(&self, read: impl Read<T>) -> Result<T> {
        let shared = self.shared_link();
        // Answers come in order. A caller that stopped polling would hold up the others, so the read is a task of its own.
        let task = tokio::spawn(async move {
            let link = shared.clone().await?;
            read(&*link).await
        });
        task.await.map_err(|_| stopped())?
    }

    fn shared_link(&self) -> Shared<TakeLink> {
        let mut reading = lock(&self.reading);
        let recent = reading.as_ref().filter(|(_, since)| since.elapsed() < SHARE_FOR);
        recent.and_then(|(link, _)| link.upgrade()).unwrap_or_else(|| {
            let link = self.take_link().map(|link| link.map(Arc::new)).boxed().shared();
            *reading = link.downgrade().map(|link| (link, Instant::now()));
            link
        })
    }

    fn take_link(&self) -> impl Future<Output = Result<Link>> + use<> {
        let pool = self.pool.clone();
        let damage = Arc::clone(&self.damage);
        async move { Ok(Link::new(pool.get().await?, damage)) }
    }

    /// Brings the tables up to date. Nodes that start together take turns, and all but the first find nothing to do.
    async fn migrate(&self) -> Result<()> {
        let mut client = self.pool.get().await?;
        let transaction = client.transaction().await?;
        let encoding: String =
            transaction.query_one("SHOW server_encoding", &[]).await?.try_get(0)?;
        if encoding != "UTF8" {
            return Err(misconfigured(format_args!(
                "the database's encoding is {encoding}; create it as UTF8"
            )));
        }
        let sql = "SELECT pg_advisory_xact_lock(hashtext(current_schema()), 0);
                   CREATE TABLE IF NOT EXISTS format (version INTEGER NOT NULL)";
        transaction.batch_execute(sql).await?;
        let row =
            transaction.query_one("SELECT coalesce(max(version), 0) FROM format", &[]).await?;
        let found = row.try_get::<_, i32>(0)?.unsigned_abs();
        let scripts = pending(found)?;
        if found > 0 && !scripts.is_empty() {
            for table in tables_of(found) {
                transaction
                    .batch_execute(&format!("CREATE TABLE format_{found}_{table} AS TABLE {table}"))
                    .await?;
            }
            tracing::info!(
                "migrating the store to format {FORMAT}; the tables `format_{found}_*` keep it as it was"
            );
        }
        for (script, own) in scripts.iter().zip(OWN_SCRIPTS.iter().skip(found as usize)) {
            transaction.batch_execute(&(to_postgres_types(script) + own)).await?;
        }
        if found < FORMAT {
            transaction
                .batch_execute(&format!("INSERT INTO format (version) VALUES ({FORMAT})"))
                .await?;
        }
        Ok(transaction.commit().await?)
    }
}

pub(super) fn parse(url: &str) -> Result<(Config, Trust)> {
    let mut url = Url::parse(url)
        .ok()
        .filter(|url| matches!(url.scheme(), "postgres" | "postgresql"))
        .ok_or_else(|| {
            misconfigured("must be a URL such as postgres://user:password@example.com/claw")
        })?;
    let parameter = |key: &str| {
        url.query_pairs().find(|(name, _)| name == key).map(|(_, value)| value.into_owned())
    };
    let mode = parameter("sslmode");
    let roots = parameter("sslrootcert");
    let rest = url.query().unwrap_or_default().split('&');
    let rest: Vec<_> = rest
        .filter(|pair| !pair.starts_with("sslmode=") && !pair.starts_with("sslrootcert="))
        .collect();
    url.set_query(Some(rest.join("&")).filter(|rest| !rest.is_empty()).as_deref());
    let mut config: Config =
        url.as_str().parse().map_err(|error| misconfigured(describe(&error)))?;
    let (mode, trust) = match (mode.as_deref(), roots) {
        (Some("disable"), _) => (SslMode::Disable, Trust::Anyone),
        (None | Some("prefer"), None) => (SslMode::Prefer, Trust::Anyone),
        (Some("require"), None) => (SslMode::Require, Trust::Anyone),
        (Some("verify-ca"), Some(path)) if path != "system" => {
            (SslMode::Require, Trust::FileForAnyName(path))
        }
        // Anyone can get a certificate from the system's roots, so with those the name is always checked.
        (None | Some("prefer" | "require" | "verify-ca" | "verify-full"), roots) => (
            SslMode::Require,
            roots.filter(|path| path != "system").map_or(Trust::System, Trust::File),
        ),
        _ => {
            return Err(misconfigured(
                "sslmode must be disable, prefer, require, verify-ca or verify-full",
            ));
        }
    };
    config.ssl_mode(mode).connect_timeout(CONNECT_TIMEOUT);
    if config.get_application_name().is_none() {
        config.application_name("claw");
    }
    Ok((config, trust))
}

/// Translates a script's SQLite types. Text compares by its bytes, as in SQLite, so that a range of keys is the same in
/// both.
fn to_postgres_types(script: &str) -> String {
    let words = [
        (" INTEGER", " BIGINT"),
        (" TEXT", " TEXT COLLATE \"C\""),
        (" BLOB", " BYTEA"),
        (" STRICT, WITHOUT ROWID", ""),
        (" STRICT", ""),
    ];
    words.iter().fold(script.to_owned(), |script, (sqlite, own)| script.replace(sqlite, own))
}

pub(super) fn misconfigured(why: impl ToString) -> StoreError {
    StoreError::Misconfigured(why.to_string())
}

impl From<PoolError> for StoreError {
    fn from(error: PoolError) -> Self {
        match error {
            // Whatever keeps a connection from opening, such as a changed password, may be mended.
            PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => {
                Self::Unavailable(describe(&error))
            }
            error => Self::Unavailable(error.to_string()),
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::{sync::mpsc, time::Instant};

    use tokio::sync::oneshot;

    use super::*;
    use crate::sql::db::{Access, Db as _};

    #[tokio::test]
    async fn the_options_in_the_url_win_over_our_settings() {
        let Some(database) = claw_testkit::Postgres::start() else { return };
        let url = format!("{}?options=-c%20jit%3Don", database.database());
        let client = Server::reach(&url).await.unwrap().pool.get().await.unwrap();
        let sql = "SELECT current_setting('jit') || ' ' || current_setting('enable_seqscan')";
        assert_eq!(client.query_one(sql, &[]).await.unwrap().get::<_, &str>(0), "on off");
    }

    #[tokio::test]
    async fn an_idle_transaction_is_ended_and_its_locks_are_freed() {
        let Some(database) = claw_testkit::Postgres::start() else { return };
        let server = Server::reach(&database.database()).await.unwrap();
        let (locked, is_locked) = oneshot::channel();
        let (thaw, thawed) = mpsc::channel::<()>();
        let began = Instant::now();
        let frozen = server.call(move |db| {
            db.begin(Access::Write(&["row"]))?;
            locked.send(()).unwrap();
            _ = thawed.recv();
            db.commit()
        });
        let other = async {
            is_locked.await.unwrap();
            while server.call(|db| db.begin(Access::Write(&["row"]))).await.is_err() {
                assert!(began.elapsed().as_secs() < 60, "the lock is still held");
            }
            drop(thaw);
            began.elapsed()
        };
        let (committed, waited) = tokio::join!(frozen, other);
        assert!(matches!(committed, Err(StoreError::Unavailable(_))), "{committed:?}");
        assert!(waited >= Duration::from_secs(4), "{waited:?}");
    }
}
