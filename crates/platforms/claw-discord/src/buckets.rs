//! What Discord has said about its rate limits. See <https://discord.com/developers/docs/topics/rate-limits>.

use std::time::Duration;

use hashlink::LruCache;
use tokio::time::Instant;

use crate::{limits::MAX_CACHED, wire::Id};

const GLOBAL_PER_SECOND: u32 = 50;

/// A kind of call, and the channel that it is for.
pub(crate) type Route = (&'static str, Option<Id>);

/// The rate limits that are in force. Discord groups routes into buckets, and limits each bucket by channel.
pub(crate) struct Buckets {
    /// The name of the bucket for each kind of call. Several kinds may share one bucket.
    names: LruCache<&'static str, String>,
    /// When each used-up bucket refills, by its name and channel.
    empty_until: LruCache<(String, Option<Id>), Instant>,
    /// Until when every call is paused.
    paused_until: Instant,
    /// When the current one-second window of the global limit began.
    window_start: Instant,
    calls_in_window: u32,
}

impl Buckets {
    pub(crate) fn new(now: Instant) -> Self {
        Self {
            names: LruCache::new(MAX_CACHED),
            empty_until: LruCache::new(MAX_CACHED),
            paused_until: now,
            window_start: now,
            calls_in_window: 0,
        }
    }

    /// Counts a call, or says how long it must wait.
    pub(crate) fn admit(&mut self, route: Route, now: Instant) -> Result<(), Duration> {
        let key = self.key(route);
        let mut until =
            self.empty_until.get(&key).map_or(now, |until| *until).max(self.paused_until);
        let next_second = self.window_start + Duration::from_secs(1);
        if now >= next_second {
            self.window_start = now;
            self.calls_in_window = 0;
        } else if self.calls_in_window >= GLOBAL_PER_SECOND {
            until = until.max(next_second);
        }
        if until > now {
            return Err(until - now);
        }
        self.calls_in_window += 1;
        Ok(())
    }

    /// Records which bucket Discord counts `route` against.
    pub(crate) fn set_bucket(&mut self, route: Route, bucket: &str) {
        self.names.insert(route.0, bucket.to_owned());
    }

    /// Pauses the bucket of `route`, or every call if `route` is `None`.
    pub(crate) fn pause(&mut self, route: Option<Route>, until: Instant) {
        match route.map(|route| self.key(route)) {
            Some(key) => _ = self.empty_until.insert(key, until),
            None => self.paused_until = self.paused_until.max(until),
        }
    }

    fn key(&mut self, (kind, channel): Route) -> (String, Option<Id>) {
        (self.names.get(kind).map_or(kind, String::as_str).to_owned(), channel)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_bucket_is_shared_between_routes_but_not_between_channels() {
        let now = Instant::now();
        let mut buckets = Buckets::new(now);
        buckets.set_bucket(("send", None), "b");
        buckets.set_bucket(("edit", None), "b");
        buckets.pause(Some(("send", Some(Id(1)))), now + SECOND);
        assert_eq!(buckets.admit(("edit", Some(Id(1))), now), Err(SECOND));
        assert_eq!(buckets.admit(("edit", Some(Id(2))), now), Ok(()));
        assert_eq!(buckets.admit(("send", Some(Id(1))), now + SECOND), Ok(()));
    }

    #[test]
    fn the_global_limit_holds_every_route() {
        let now = Instant::now();
        let mut buckets = Buckets::new(now);
        assert_eq!(
            (0..60)
                .filter(|&number| buckets.admit(("send", Some(Id(number))), now).is_ok())
                .count(),
            50
        );
        buckets.pause(None, now + 3 * SECOND);
        assert_eq!(buckets.admit(("read", None), now + SECOND), Err(2 * SECOND));
    }

    #[test]
    fn the_oldest_bucket_is_forgotten() {
        let now = Instant::now();
        let mut buckets = Buckets::new(now);
        let route = |number| ("send", Some(Id(number)));
        (0..=MAX_CACHED as u64).for_each(|number| buckets.pause(Some(route(number)), now + SECOND));
        assert_eq!([0, 1].map(|number| buckets.admit(route(number), now)), [Ok(()), Err(SECOND)]);
    }
}
