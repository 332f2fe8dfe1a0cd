//! The conformance suite that every adapter must pass.

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::{Chat, MediaKind, MessageId, adapter::Adapter};
use claw_testkit::conformance::{self, Cast, Counterpart, Fault, Posted, Saying};
use claw_weixin::{
    Weixin,
    stand_in::{BOT, OWNER, StandIn},
};
use serde_json::json;

struct Server(StandIn);

#[tokio::test]
async fn the_adapter_conforms() {
    conformance::adapter(async || Server(StandIn::start().await.unwrap())).await;
}

#[async_trait]
impl Counterpart for Server {
    async fn open(&self, is_wrong: bool) -> Arc<dyn Adapter> {
        let mut settings = self.0.settings();
        if is_wrong {
            settings["token"] = "wrong-secret".into();
        }
        conformance::open(Weixin::default(), settings).await
    }

    fn cast(&self) -> Cast {
        Cast {
            bot: BOT.into(),
            person: OWNER.into(),
            private: Chat::private(OWNER),
            group: Chat::private(OWNER),
        }
    }

    async fn say(&self, saying: Saying) -> MessageId {
        let text = |text: &str| json!({ "type": 1, "text_item": { "text": text } });
        let mut item = match &saying.attachment {
            Some((MediaKind::Image, bytes)) => {
                json!({ "type": 2, "image_item": { "media": self.0.host(bytes) } })
            }
            Some((_, bytes)) => {
                json!({ "type": 4, "file_item": { "media": self.0.host(bytes), "file_name": "a.txt" } })
            }
            None => text(&saying.text),
        };
        if let Some((_, words)) = &saying.quote {
            item["ref_msg"] = json!({ "message_item": text(words) });
        }
        self.0.send(OWNER, item).into()
    }

    fn is_acknowledged(&self, message: &MessageId) -> Option<bool> {
        Some(self.0.seen().acknowledged > self.0.place_of(message.as_str()).unwrap())
    }

    async fn acknowledged(&self, message: &MessageId) {
        let place = self.0.place_of(message.as_str()).unwrap();
        self.0.until(|seen| seen.acknowledged > place).await;
    }

    async fn redeliver(&self, message: &MessageId) {
        self.0.redeliver(message.as_str());
    }

    async fn send_garbage(&self) {
        self.0.send_raw(json!("no message"));
    }

    async fn hang_up(&self) {
        self.0.break_poll().await;
        let polls = self.0.seen().polls;
        self.0.until(|seen| seen.polls > polls).await;
    }

    fn fail_next_send(&self, _: Fault) {
        self.0.refuse_next(-3);
    }

    /// WeChat has one code for sending too fast and for a window that is shut.
    fn has_rate_limit(&self) -> bool {
        false
    }

    fn posted(&self) -> Vec<Posted> {
        let posted = self.0.seen().posts.into_iter().map(|post| Posted {
            chat: post.to,
            pings: false,
            text: post.text.replace('\u{200b}', ""),
            attachments: post.attachment.into_iter().collect(),
        });
        posted.collect()
    }
}
