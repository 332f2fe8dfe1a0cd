//! People's names, which events lack. They are looked up behind the acknowledgement, so a first message has none.

use std::{collections::VecDeque, convert::Infallible, sync::Mutex, time::Duration};

use hashlink::LruCache;
use tokio::{sync::Notify, time::Instant};

use crate::{
    api::{Api, Failure},
    limits::{REMEMBERED, WANTED_NAMES},
    lock, text,
};

/// How long a name, or the lack of one, is believed.
const FRESH_FOR: Duration = Duration::from_secs(3600);

pub(crate) struct Names {
    /// By open id.
    known: Mutex<LruCache<String, (String, Instant)>>,
    wanted: Mutex<VecDeque<String>>,
    wake: Notify,
}

impl Names {
    pub(crate) fn new() -> Self {
        Self {
            known: Mutex::new(LruCache::new(REMEMBERED)),
            wanted: Mutex::default(),
            wake: Notify::new(),
        }
    }

    /// Returns the name, or nothing if it is not known.
    pub(crate) fn get(&self, open_id: &str) -> String {
        lock(&self.known).get(open_id).map(|(name, _)| name.clone()).unwrap_or_default()
    }

    pub(crate) fn learn(&self, open_id: &str, name: &str) {
        lock(&self.known).insert(open_id.into(), (name.into(), Instant::now()));
    }

    /// Has the name looked up, unless that was done lately.
    pub(crate) fn want(&self, open_id: String) {
        let mut wanted = lock(&self.wanted);
        if !self.is_fresh(&open_id) && wanted.len() < WANTED_NAMES && !wanted.contains(&open_id) {
            wanted.push_back(open_id);
            self.wake.notify_one();
        }
    }

    pub(crate) async fn look_up(&self, api: &Api) -> Infallible {
        loop {
            let Some(id) = lock(&self.wanted).pop_front() else {
                self.wake.notified().await;
                continue;
            };
            if self.is_fresh(&id) {
                continue;
            }
            match api.get("contact/v3/users/{}", &[&id], &[("user_id_type", "open_id")]).await {
                Ok(data) => self.learn(&id, text(&data["user"]["name"]).unwrap_or_default()),
                Err(Failure::Limited(wait)) => tokio::time::sleep(wait).await,
                Err(failure) if failure.lacks_permission() => {
                    tracing::info!(app = api.app_id, "senders have no names: {failure}");
                    tokio::time::sleep(FRESH_FOR).await;
                }
                Err(failure) => {
                    tracing::debug!(app = api.app_id, "a name was not found: {failure}");
                    self.learn(&id, &self.get(&id));
                }
            }
        }
    }

    fn is_fresh(&self, open_id: &str) -> bool {
        lock(&self.known).peek(open_id).is_some_and(|(_, at)| at.elapsed() < FRESH_FOR)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_names_wait_and_are_known() {
        let names = Names::new();
        (0..=WANTED_NAMES).for_each(|id| names.want(id.to_string()));
        assert_eq!(lock(&names.wanted).len(), WANTED_NAMES);
        (0..=REMEMBERED).for_each(|id| names.learn(&id.to_string(), "Mei"));
        assert_eq!([names.get("0"), names.get("1")], ["", "Mei"]);
    }
}
