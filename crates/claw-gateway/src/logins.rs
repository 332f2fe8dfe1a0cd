//! Lets a browser stay logged in through a restart, and makes its cookie void when it logs out.

use std::{collections::BTreeSet, sync::Mutex};

use claw_protocol::Secret;
use claw_store::{Batch, Document, Store, StoreError};
use jiff::Timestamp;

use crate::{lock, token::Pass};

/// The start of the key of each void cookie's document.
const PREFIX: &str = "logout:";
/// The most void cookies that are remembered. Past it, the one that expires first is forgotten.
const MAX_VOID: usize = 10_000;

pub(crate) struct Logins {
    /// The API's token while the config has none. It changes at each start.
    generated_token: Secret,
    /// Signs in place of that token. It stays the same.
    folder_key: Secret,
    /// Each void cookie, by the time at which it expires. They are kept here so that the console works without its store.
    void: Mutex<BTreeSet<i64>>,
}

impl Logins {
    pub(crate) fn new(generated_token: Secret, folder_key: Secret) -> Self {
        Self { generated_token, folder_key, void: Mutex::default() }
    }

    /// Returns the key of cookies, versions and marks while the API's token is `token`.
    pub(crate) fn key(&self, token: Secret) -> Secret {
        if token == self.generated_token { self.folder_key.clone() } else { token }
    }

    pub(crate) fn is_void(&self, cookie: &str) -> bool {
        Pass::end(cookie).is_none_or(|end| lock(&self.void).contains(&end))
    }

    /// Makes `cookie` void: here at once, and on other nodes at their next [`refresh`](Self::refresh).
    pub(crate) async fn log_out(&self, store: &dyn Store, cookie: &str) -> Result<(), StoreError> {
        let Some(end) = Pass::end(cookie) else { return Ok(()) };
        let now = Pass::Cookie.clock(Timestamp::now());
        let mut batch = Batch::default();
        {
            let mut void = lock(&self.void);
            while let Some(&first) =
                void.first().filter(|first| **first < now || void.len() >= MAX_VOID)
            {
                void.remove(&first);
                batch.delete(format!("{PREFIX}{first}"));
            }
            void.insert(end);
        }
        batch.put(Document::new(format!("{PREFIX}{end}"), &end, 0)?);
        store.commit(batch.into()).await.map(drop)
    }

    /// Learns of the logouts in earlier runs and on other nodes.
    pub(crate) async fn refresh(&self, store: &dyn Store) -> Result<(), StoreError> {
        for document in store.documents(PREFIX, u32::MAX).await? {
            let end = document.parse()?;
            lock(&self.void).insert(end);
        }
        Ok(())
    }
}
