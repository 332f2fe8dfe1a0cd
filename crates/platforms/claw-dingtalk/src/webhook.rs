//! Session webhooks. Whoever has one can post to its chat, so they stay in memory and out of events.

use std::sync::Mutex;

use claw_adapter::Failure;
use claw_protocol::{Chat, Secret};
use claw_transport::http::{Url, parse_url};
use hashlink::LruCache;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::{
    api::Api,
    limits::WEBHOOKS,
    lock,
    settings::{API, App, OAPI},
};

/// How long before it expires a webhook stops being used, to allow for clock skew.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_secs(60);

/// The newest webhook of each chat. It is used for every message to that chat, whichever message is being answered.
pub(crate) struct Webhooks {
    trusted_bases: Vec<Url>,
    by_chat: Mutex<LruCache<Chat, Webhook>>,
}

/// A URL that posts to one chat until it expires.
#[derive(Clone)]
pub(crate) struct Webhook {
    url: Url,
    expires: Timestamp,
}

impl Webhooks {
    pub(crate) fn new(app: &App) -> Self {
        let defaults = [API, OAPI].into_iter().flat_map(parse_url);
        Self {
            trusted_bases: defaults.chain([app.api_base.clone(), app.oapi_base.clone()]).collect(),
            by_chat: Mutex::new(LruCache::new(WEBHOOKS)),
        }
    }

    /// Remembers the webhook of `chat`. Returns `false`, and stores nothing, if `url` is neither at DingTalk nor at a
    /// configured base.
    pub(crate) fn remember(&self, chat: &Chat, url: &str, expires: Timestamp) -> bool {
        let is_trusted =
            |url: &Url| self.trusted_bases.iter().any(|base| base.origin() == url.origin());
        let Some(url) = parse_url(url).ok().filter(is_trusted) else { return false };
        let mut by_chat = lock(&self.by_chat);
        // A redelivery must not put an older one back.
        if by_chat.get(chat).is_none_or(|known| known.expires <= expires) {
            by_chat.insert(chat.clone(), Webhook { url, expires });
        }
        true
    }

    /// Returns the webhook of `chat`, unless it is about to expire.
    pub(crate) fn get(&self, chat: &Chat, now: Timestamp) -> Option<Webhook> {
        lock(&self.by_chat)
            .get(chat)
            .filter(|known| known.expires.duration_since(now) > EXPIRY_MARGIN)
            .cloned()
    }

    /// Forgets `stale`, unless a newer one has taken its place.
    pub(crate) fn forget(&self, chat: &Chat, stale: &Webhook) {
        let mut by_chat = lock(&self.by_chat);
        if by_chat.peek(chat).is_some_and(|known| known.url == stale.url) {
            by_chat.remove(chat);
        }
    }
}

impl Webhook {
    /// Posts `body`. The URL and the values in its query are masked in any error.
    pub(crate) async fn post(&self, api: &Api, body: &Value) -> Result<(), Failure> {
        let values = self.url.query_pairs().map(|(_, value)| Secret::from(&*value));
        let secrets: Vec<_> = values.chain([self.url.as_str().into()]).collect();
        let answer = api.exchange(api.json(&self.url, body)?, secrets).await?;
        if answer["errcode"] == 0 {
            Ok(())
        } else {
            Err(Failure::Unconfirmed("the answer has no errcode".into()))
        }
    }
}

#[cfg(test)]
mod tests {
    use claw_protocol::{AccountId, adapter::AccountSettings};

    use super::*;

    fn webhooks() -> Webhooks {
        let keys = serde_json::json!({ "client_id": "ding-test", "client_secret": "test-key" });
        Webhooks::new(
            &App::new(&AccountSettings::new(AccountId::new("dingtalk", "a"), keys)).unwrap(),
        )
    }

    #[test]
    fn only_dingtalks_own_origins_are_kept() {
        let remember = |url| webhooks().remember(&Chat::group("a"), url, Timestamp::MAX);
        assert!(remember("https://oapi.dingtalk.com/robot/sendBySession?session=test"));
        for url in [
            "http://oapi.dingtalk.com/",
            "https://oapi.dingtalk.com.example.com/",
            "https://oapi.dingtalk.com@example.com/",
            "",
        ] {
            assert!(!remember(url), "{url}");
        }
    }

    #[test]
    fn the_quietest_chat_makes_room_and_time_ends_the_rest() {
        let webhooks = webhooks();
        let chat = |number: usize| Chat::group(number.to_string());
        let at = |second| Timestamp::from_second(second).unwrap();
        (0..=WEBHOOKS).for_each(|number| assert!(webhooks.remember(&chat(number), OAPI, at(5400))));
        assert!(webhooks.get(&chat(0), at(0)).is_none());
        assert!(webhooks.get(&chat(1), at(5339)).is_some());
        assert!(webhooks.get(&chat(1), at(5340)).is_none());
    }
}
