//! A cache of people's names, which events do not include.
//!
//! A name is looked up after the event has been acknowledged, so a person's first message has none.

use std::{collections::VecDeque, convert::Infallible, sync::Mutex, time::Duration};

use hashlink::LruCache;
use tokio::{sync::Notify, time::Instant};

use claw_adapter::Failure;

use crate::{
    api::{Api, lacks_permission},
    limits::{CACHE_CAPACITY, MAX_PENDING_NAMES},
    lock, text,
};

/// How long a name, or the fact that there is none, stays valid.
const NAME_TTL: Duration = Duration::from_secs(3600);

pub(crate) struct Names {
    /// Each name and when it was learnt, by open id.
    known: Mutex<LruCache<String, (String, Instant)>>,
    /// The open ids that wait to be looked up.
    pending: Mutex<VecDeque<String>>,
    wake: Notify,
}

impl Names {
    pub(crate) fn new() -> Self {
        Self {
            known: Mutex::new(LruCache::new(CACHE_CAPACITY)),
            pending: Mutex::default(),
            wake: Notify::new(),
        }
    }

    /// Returns the name, or an empty string if it is not known.
    pub(crate) fn get(&self, open_id: &str) -> String {
        lock(&self.known).get(open_id).map(|(name, _)| name.clone()).unwrap_or_default()
    }

    pub(crate) fn remember(&self, open_id: &str, name: &str) {
        lock(&self.known).insert(open_id.into(), (name.into(), Instant::now()));
    }

    /// Queues a lookup of the name, unless it was looked up recently or the queue is full.
    pub(crate) fn request_lookup(&self, open_id: String) {
        let mut pending = lock(&self.pending);
        if !self.is_fresh(&open_id)
            && pending.len() < MAX_PENDING_NAMES
            && !pending.contains(&open_id)
        {
            pending.push_back(open_id);
            self.wake.notify_one();
        }
    }

    /// Looks up the queued names, one at a time, for ever.
    pub(crate) async fn run_lookups(&self, api: &Api) -> Infallible {
        loop {
            let Some(id) = lock(&self.pending).pop_front() else {
                self.wake.notified().await;
                continue;
            };
            if self.is_fresh(&id) {
                continue;
            }
            match api.get("contact/v3/users/{}", &[&id], &[("user_id_type", "open_id")]).await {
                Ok(data) => self.remember(&id, text(&data["user"]["name"]).unwrap_or_default()),
                Err(Failure::RateLimited(wait)) => tokio::time::sleep(wait).await,
                Err(error) if lacks_permission(&error) => {
                    tracing::info!(app = api.app_id, "senders have no names: {error}");
                    tokio::time::sleep(NAME_TTL).await;
                }
                Err(error) => {
                    tracing::debug!(app = api.app_id, "a name was not found: {error}");
                    // Keep the old name as if it were new, so that the lookup is not repeated at once.
                    self.remember(&id, &self.get(&id));
                }
            }
        }
    }

    fn is_fresh(&self, open_id: &str) -> bool {
        lock(&self.known).peek(open_id).is_some_and(|(_, at)| at.elapsed() < NAME_TTL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_names_wait_and_are_known() {
        let names = Names::new();
        for id in 0..=MAX_PENDING_NAMES {
            names.request_lookup(id.to_string());
        }
        assert_eq!(lock(&names.pending).len(), MAX_PENDING_NAMES);
        for id in 0..=CACHE_CAPACITY {
            names.remember(&id.to_string(), "Mei");
        }
        assert_eq!([names.get("0"), names.get("1")], ["", "Mei"]);
    }
}
