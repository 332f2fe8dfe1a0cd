//! Session webhooks. Whoever has one can post to its chat, so they stay in memory and out of events.

use std::sync::Mutex;

use claw_protocol::{Chat, Secret};
use claw_transport::http::{Url, parse_url};
use hashlink::LruCache;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::{
    api::{Api, Failure},
    limits::WEBHOOKS,
    lock,
    settings::{API, App, OAPI},
};

/// How long before its end a webhook is given up, to allow for clock skew.
const MARGIN: SignedDuration = SignedDuration::from_secs(60);

/// The newest webhook of each chat. It serves every message to the chat, whichever one that answers.
pub(crate) struct Webhooks {
    homes: Vec<Url>,
    by_chat: Mutex<LruCache<Chat, Webhook>>,
}

#[derive(Clone)]
pub(crate) struct Webhook {
    url: Url,
    expires: Timestamp,
}

impl Webhooks {
    pub(crate) fn new(app: &App) -> Self {
        let own = [API, OAPI].into_iter().flat_map(parse_url);
        Self {
            homes: own.chain([app.api_base.clone(), app.oapi_base.clone()]).collect(),
            by_chat: Mutex::new(LruCache::new(WEBHOOKS)),
        }
    }

    /// Returns `false`, and keeps nothing, if `url` is neither at DingTalk nor at a configured base.
    pub(crate) fn keep(&self, chat: &Chat, url: &str, expires: Timestamp) -> bool {
        let is_home = |url: &Url| self.homes.iter().any(|home| home.origin() == url.origin());
        let Some(url) = parse_url(url).ok().filter(is_home) else { return false };
        let mut by_chat = lock(&self.by_chat);
        // A redelivery must not put an older one back.
        if by_chat.get(chat).is_none_or(|kept| kept.expires <= expires) {
            by_chat.insert(chat.clone(), Webhook { url, expires });
        }
        true
    }

    pub(crate) fn get(&self, chat: &Chat, now: Timestamp) -> Option<Webhook> {
        lock(&self.by_chat)
            .get(chat)
            .filter(|kept| kept.expires.duration_since(now) > MARGIN)
            .cloned()
    }

    /// Forgets `stale`, unless a newer one has taken its place.
    pub(crate) fn forget(&self, chat: &Chat, stale: &Webhook) {
        let mut by_chat = lock(&self.by_chat);
        if by_chat.peek(chat).is_some_and(|kept| kept.url == stale.url) {
            by_chat.remove(chat);
        }
    }
}

impl Webhook {
    pub(crate) async fn post(&self, api: &Api, body: &Value) -> Result<(), Failure> {
        let values = self.url.query_pairs().map(|(_, value)| Secret::from(&*value));
        let secrets: Vec<_> = values.chain([self.url.as_str().into()]).collect();
        let answer = api.exchange(api.json(&self.url, body)?, secrets).await?;
        if answer["errcode"] == 0 {
            Ok(())
        } else {
            Err(Failure::Unknown("the answer has no errcode".into()))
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
        let keep = |url| webhooks().keep(&Chat::group("a"), url, Timestamp::MAX);
        assert!(keep("https://oapi.dingtalk.com/robot/sendBySession?session=test"));
        for url in [
            "http://oapi.dingtalk.com/",
            "https://oapi.dingtalk.com.example.com/",
            "https://oapi.dingtalk.com@example.com/",
            "",
        ] {
            assert!(!keep(url), "{url}");
        }
    }

    #[test]
    fn the_quietest_chat_makes_room_and_time_ends_the_rest() {
        let (webhooks, chat) = (webhooks(), |number: usize| Chat::group(number.to_string()));
        let at = |second| Timestamp::from_second(second).unwrap();
        (0..=WEBHOOKS).for_each(|number| assert!(webhooks.keep(&chat(number), OAPI, at(5400))));
        assert!(webhooks.get(&chat(0), at(0)).is_none());
        assert!(webhooks.get(&chat(1), at(5339)).is_some());
        assert!(webhooks.get(&chat(1), at(5340)).is_none());
    }
}
