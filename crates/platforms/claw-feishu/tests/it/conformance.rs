//! The conformance suite that every adapter must pass.

use std::sync::Arc;

use async_trait::async_trait;
use claw_feishu::{
    Feishu,
    stand_in::{Say, StandIn},
};
use claw_protocol::{
    Chat, MediaKind, MessageId,
    adapter::{Adapter, Platform as _},
};
use claw_testkit::conformance::{self, Cast, Counterpart, Fault, Posted, Saying};
use serde_json::json;

use crate::{GROUP, account};

struct Tenant(StandIn);

#[tokio::test]
async fn it_passes_the_shared_suite() {
    conformance::adapter(async || Tenant(StandIn::start(&["lead"]).await)).await;
}

#[async_trait]
impl Counterpart for Tenant {
    async fn open(&self, is_wrong: bool) -> Arc<dyn Adapter> {
        let secret = if is_wrong { "wrong-secret" } else { StandIn::SECRET };
        Feishu::default()
            .open(&account(&self.0, "lead", json!({ "app_secret": secret })))
            .await
            .unwrap()
    }

    fn cast(&self) -> Cast {
        Cast {
            bot: StandIn::open_id("lead", "lead").into(),
            person: StandIn::open_id("lead", "user").into(),
            private: Chat::private(StandIn::private_chat("lead", "user")),
            group: Chat::group(GROUP),
        }
    }

    async fn say(&self, saying: Saying) -> MessageId {
        let mut say = Say::new("user", saying.chat.id.as_str(), &saying.text);
        if !saying.chat.is_private() {
            say = say.mentioning("lead");
        }
        if let Some((id, _)) = saying.quote {
            say = say.quoting(id.as_str());
        }
        if let Some((kind, bytes)) = saying.attachment {
            let key = self.0.upload(&bytes);
            say = match kind {
                MediaKind::Image => say.with_content("image", json!({ "image_key": key })),
                _ => say.with_content("file", json!({ "file_key": key, "file_name": "a.txt" })),
            };
        }
        self.0.say(say).into()
    }

    fn is_acknowledged(&self, message: &MessageId) -> Option<bool> {
        Some(self.0.is_acknowledged(message.as_str()))
    }

    async fn acknowledged(&self, message: &MessageId) {
        self.0.acknowledged(message.as_str()).await;
    }

    async fn redeliver(&self, message: &MessageId) {
        self.0.redeliver(message.as_str());
    }

    async fn send_garbage(&self) {
        self.0.send_raw("lead", b"\xff\xff\xff").await;
    }

    async fn hang_up(&self) {
        self.0.hang_up("lead").await;
    }

    fn fail_next_send(&self, fault: Fault) {
        self.0.fail_next_send(if fault == Fault::Refusal { 230002 } else { 230020 });
    }

    fn group_name(&self) -> Option<&str> {
        Some("Tea Club")
    }

    fn person_name(&self) -> Option<&str> {
        Some("user")
    }

    fn last_post_is_voice(&self) -> bool {
        self.0.posted().pop().unwrap().kind == "audio"
    }

    fn posted(&self) -> Vec<Posted> {
        let posted = self.0.posted().into_iter();
        posted
            .map(|post| Posted {
                chat: post.chat,
                text: post.text,
                pings: post.pings,
                attachments: post.attachments,
            })
            .collect()
    }

    fn buttons_on_last_post(&self) -> Option<usize> {
        Some(self.0.posted().pop().unwrap().buttons.len())
    }

    async fn choose(&self, index: usize) -> bool {
        self.0.click("user", &self.0.posted().pop().unwrap().id, index);
        true
    }
}
