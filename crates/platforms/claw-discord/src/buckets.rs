//! What Discord has said about its rate limits. See <https://discord.com/developers/docs/topics/rate-limits>.

use std::time::Duration;

use hashlink::LruCache;
use tokio::time::Instant;

use crate::{limits::MAX_REMEMBERED, wire::Id};

const GLOBAL_PER_SECOND: u32 = 50;

/// A kind of call, and the channel that it is for.
pub(crate) type Route = (&'static str, Option<Id>);

pub(crate) struct Buckets {
    /// Each kind of call's bucket. Several may share one.
    names: LruCache<&'static str, String>,
    empty_until: LruCache<(String, Option<Id>), Instant>,
    paused_until: Instant,
    /// When the current second began, and the calls made in it.
    second: (Instant, u32),
}

impl Buckets {
    pub(crate) fn new(now: Instant) -> Self {
        Self {
            names: LruCache::new(MAX_REMEMBERED),
            empty_until: LruCache::new(MAX_REMEMBERED),
            paused_until: now,
            second: (now, 0),
        }
    }

    /// Counts a call, or says how long it must wait.
    pub(crate) fn admit(&mut self, route: Route, now: Instant) -> Result<(), Duration> {
        let key = self.key(route);
        let mut until =
            self.empty_until.get(&key).map_or(now, |until| *until).max(self.paused_until);
        let next_second = self.second.0 + Duration::from_secs(1);
        if now >= next_second {
            self.second = (now, 0);
        } else if self.second.1 >= GLOBAL_PER_SECOND {
            until = until.max(next_second);
        }
        if until > now {
            return Err(until - now);
        }
        self.second.1 += 1;
        Ok(())
    }

    pub(crate) fn name(&mut self, route: Route, bucket: &str) {
        self.names.insert(route.0, bucket.to_owned());
    }

    /// Holds back the bucket of `route`, or with `None` every call.
    pub(crate) fn hold(&mut self, route: Option<Route>, until: Instant) {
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
        buckets.name(("send", None), "b");
        buckets.name(("edit", None), "b");
        buckets.hold(Some(("send", Some(Id(1)))), now + SECOND);
        assert_eq!(buckets.admit(("edit", Some(Id(1))), now), Err(SECOND));
        assert_eq!(buckets.admit(("edit", Some(Id(2))), now), Ok(()));
        assert_eq!(buckets.admit(("send", Some(Id(1))), now + SECOND), Ok(()));
    }

    #[test]
    fn the_global_limit_holds_every_route() {
        let now = Instant::now();
        let mut buckets = Buckets::new(now);
        assert_eq!(
            (0..60).filter(|&n| buckets.admit(("send", Some(Id(n))), now).is_ok()).count(),
            50
        );
        buckets.hold(None, now + 3 * SECOND);
        assert_eq!(buckets.admit(("read", None), now + SECOND), Err(2 * SECOND));
    }

    #[test]
    fn the_oldest_bucket_is_forgotten() {
        let now = Instant::now();
        let (mut buckets, route) = (Buckets::new(now), |n| ("send", Some(Id(n))));
        (0..=MAX_REMEMBERED as u64).for_each(|n| buckets.hold(Some(route(n)), now + SECOND));
        assert_eq!([0, 1].map(|n| buckets.admit(route(n), now)), [Ok(()), Err(SECOND)]);
    }
}
