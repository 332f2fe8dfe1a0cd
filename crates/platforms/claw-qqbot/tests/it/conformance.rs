//! The conformance suite that every adapter must pass.

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::{MediaKind, MessageId, adapter::Adapter};
use claw_qqbot::{
    QqBot,
    stand_in::{APP_ID, StandIn},
};
use claw_testkit::conformance::{self, Cast, Counterpart, Fault, Posted, Saying};
use serde_json::json;

use crate::{USER, direct, group};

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
            settings["app_secret"] = "wrong-secret".into();
        }
        conformance::open(QqBot::default(), settings).await
    }

    fn cast(&self) -> Cast {
        Cast { bot: APP_ID.into(), person: USER.into(), private: direct(), group: group() }
    }

    async fn say(&self, saying: Saying) -> MessageId {
        let mut fields = json!({ "content": saying.text });
        if let Some((kind, bytes)) = &saying.attachment {
            let content_type = if *kind == MediaKind::Image { "image/png" } else { "file" };
            fields["attachments"] = json!([{ "content_type": content_type, "url": self.0.host(bytes), "filename": "a" }]);
        }
        if let Some((id, words)) = &saying.quote {
            fields["message_type"] = 103.into();
            fields["msg_elements"] =
                json!([{ "content": words, "msg_idx": format!("REFIDX_{id}==") }]);
        }
        self.0.say(&saying.chat, USER, fields).into()
    }

    async fn redeliver(&self, message: &MessageId) {
        self.0.redeliver(message.as_str());
    }

    async fn send_garbage(&self) {
        self.0.send_raw("{\"op\":");
    }

    async fn hang_up(&self) {
        self.0.close(None);
        self.0.connected().await;
    }

    fn fail_next_send(&self, fault: Fault) {
        self.0.refuse_next(if fault == Fault::Refusal { 40_054_010 } else { 22009 });
    }

    fn posted(&self) -> Vec<Posted> {
        let posted = self.0.seen().posts.into_iter().map(|post| Posted {
            chat: post.chat.id.to_string(),
            pings: post.text.contains("<@") || post.text.contains("<qqbot-"),
            text: post.text.replace('\u{200b}', ""),
            attachments: post.attachment.into_iter().map(|(_, bytes)| bytes).collect(),
        });
        posted.collect()
    }

    fn buttons_on_last_post(&self) -> Option<usize> {
        Some(self.0.seen().posts.pop().unwrap().buttons().len())
    }

    async fn choose(&self, index: usize) -> bool {
        self.0.press(&self.0.seen().posts.pop().unwrap(), USER, index);
        true
    }
}
