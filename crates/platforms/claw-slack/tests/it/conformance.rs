//! The conformance suite that every adapter must pass.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use claw_protocol::{Chat, MediaKind, MessageId, adapter::Adapter};
use claw_slack::stand_in::{self, BOT, CHANNEL, DIRECT, PERSON, StandIn};
use claw_testkit::conformance::{self, Cast, Counterpart, Fault, Posted, Saying};
use serde_json::{Value, json};

struct Workspace {
    server: StandIn,
    said: Mutex<HashMap<MessageId, Value>>,
}

#[tokio::test]
async fn the_adapter_conforms() {
    conformance::adapter(async || Workspace {
        server: StandIn::start(&[BOT]).await.unwrap(),
        said: Mutex::default(),
    })
    .await;
}

#[async_trait]
impl Counterpart for Workspace {
    async fn open(&self, is_wrong: bool) -> Arc<dyn Adapter> {
        let mut keys = self.server.settings(BOT);
        if is_wrong {
            keys["app_token"] = "wrong-secret".into();
        }
        crate::open(keys).await
    }

    fn cast(&self) -> Cast {
        Cast {
            bot: BOT.into(),
            person: PERSON.into(),
            private: Chat::private(DIRECT),
            group: Chat::group(CHANNEL),
        }
    }

    async fn say(&self, saying: Saying) -> MessageId {
        let mention = if saying.chat.is_private() { String::new() } else { format!("<@{BOT}> ") };
        let text = mention + &saying.text.replace('&', "&amp;").replace('<', "&lt;");
        let root = saying.quote.as_ref().map(|(id, _)| id.as_str());
        let mut event = self.server.write(saying.chat.id.as_str(), root, &text);
        if let Some((kind, bytes)) = saying.attachment {
            let mimetype = if kind == MediaKind::Image { "image/png" } else { "text/plain" };
            event["subtype"] = "file_share".into();
            event["files"] = json!([self.server.add_file("a", mimetype, bytes)]);
        }
        let id = MessageId::from(self.server.deliver(BOT, &event).await);
        self.said.lock().unwrap().insert(id.clone(), event);
        id
    }

    fn is_acknowledged(&self, message: &MessageId) -> Option<bool> {
        Some(self.server.is_acknowledged(message.as_str()))
    }

    async fn acknowledged(&self, message: &MessageId) {
        self.server.acknowledged(message.as_str()).await;
    }

    async fn redeliver(&self, message: &MessageId) {
        let event = self.said.lock().unwrap()[message].clone();
        self.server.deliver(BOT, &event).await;
    }

    async fn send_garbage(&self) {
        self.server.push_raw(BOT, "{not json".into()).await;
    }

    async fn hang_up(&self) {
        self.server.hang_up(BOT).await;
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
        Some("Tester")
    }

    fn posted(&self) -> Vec<Posted> {
        let read = |post: stand_in::Post| Posted {
            chat: post.channel,
            text: post.text,
            pings: post.pings,
            attachments: post.attachment.into_iter().collect(),
        };
        self.server.posts().into_iter().map(read).collect()
    }

    fn say_while_away(&self, text: &str) -> Option<MessageId> {
        self.server.write(DIRECT, None, text)["ts"].as_str().map(Into::into)
    }

    fn buttons_on_last_post(&self) -> Option<usize> {
        Some(self.server.posts().pop().unwrap().buttons.len())
    }

    async fn choose(&self, index: usize) -> bool {
        assert!(self.server.press(&self.server.posts().pop().unwrap(), index).await);
        true
    }
}
