//! The conformance suite that every adapter must pass.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use claw_discord::stand_in::{self, CHANNEL, PERSON, PRIVATE, StandIn};
use claw_protocol::{Chat, MediaKind, MessageId, adapter::Adapter};
use claw_testkit::conformance::{self, Cast, Counterpart, Fault, Posted, Saying};
use serde_json::{Value, json};

use crate::BOT;

struct Guild {
    server: StandIn,
    said: Mutex<HashMap<MessageId, Value>>,
}

#[tokio::test]
async fn the_adapter_conforms() {
    conformance::adapter(async || Guild {
        server: StandIn::start(&[BOT]).await.unwrap(),
        said: Mutex::default(),
    })
    .await;
}

#[async_trait]
impl Counterpart for Guild {
    async fn open(&self, is_wrong: bool) -> Arc<dyn Adapter> {
        let mut keys = self.server.settings(BOT);
        if is_wrong {
            keys["token"] = "wrong-secret".into();
        }
        crate::open(keys).await
    }

    fn cast(&self) -> Cast {
        Cast {
            bot: BOT.into(),
            person: PERSON.into(),
            private: Chat::private(PERSON),
            group: Chat::group(CHANNEL),
        }
    }

    async fn say(&self, saying: Saying) -> MessageId {
        let mut message = if saying.chat.is_private() {
            self.server.message(PRIVATE, &saying.text)
        } else {
            self.server.message(CHANNEL, &format!("<@{BOT}> {}", saying.text))
        };
        if let Some((id, _)) = saying.quote {
            message["type"] = 19.into();
            message["message_reference"] = json!({ "type": 0, "message_id": id });
        }
        if let Some((kind, bytes)) = saying.attachment {
            let kind = if kind == MediaKind::Image { "image/png" } else { "text/plain" };
            message["attachments"] = json!([self.server.add_file(kind, bytes)]);
        }
        let id = MessageId::from(self.server.deliver(&message));
        self.said.lock().unwrap().insert(id.clone(), message);
        id
    }

    fn is_acknowledged(&self, _: &MessageId) -> Option<bool> {
        None
    }

    async fn acknowledged(&self, _: &MessageId) {}

    async fn redeliver(&self, message: &MessageId) {
        self.server.deliver(&self.said.lock().unwrap()[message]);
    }

    async fn send_garbage(&self) {
        self.server.push_raw(BOT, "{not json");
    }

    async fn hang_up(&self) {
        let count = self.server.greetings(BOT, 1).await.len();
        self.server.close(BOT, None);
        self.server.greetings(BOT, count + 1).await;
    }

    fn fail_next_send(&self, fault: Fault) {
        self.server.fail(Some(match fault {
            Fault::Refusal => stand_in::Fault::Refusal,
            Fault::RateLimit => stand_in::Fault::RateLimit,
        }));
    }

    fn group_name(&self) -> Option<&str> {
        Some("tea-club")
    }

    fn person_name(&self) -> Option<&str> {
        Some("tester")
    }

    fn last_post_is_voice(&self) -> bool {
        self.server.posts().pop().unwrap().body["attachments"][0]["duration_secs"] == 1.2
    }

    fn posted(&self) -> Vec<Posted> {
        let read = |post: stand_in::Post| Posted {
            chat: post.channel,
            text: post.text,
            pings: post.pings,
            attachments: post.files,
        };
        self.server.posts().into_iter().map(read).collect()
    }

    fn say_while_away(&self, text: &str) -> Option<MessageId> {
        Some(self.server.deliver(&self.server.message(PRIVATE, text)).into())
    }

    fn buttons_on_last_post(&self) -> Option<usize> {
        Some(self.server.posts().pop().unwrap().buttons().len())
    }

    async fn choose(&self, index: usize) -> bool {
        let press = self.server.press(&self.server.posts().pop().unwrap(), index);
        self.server.called(&press).await;
        true
    }
}
