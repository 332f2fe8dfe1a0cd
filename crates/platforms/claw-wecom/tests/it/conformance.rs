//! The conformance suite that every adapter must pass.

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::{Chat, MessageId, adapter::Adapter};
use claw_testkit::conformance::{self, Cast, Counterpart, Fault, Posted, Saying};
use claw_wecom::stand_in::{Mishap, StandIn};
use serde_json::json;

use crate::{BOT, USER, open};

struct Server(StandIn);

#[tokio::test]
async fn the_adapter_conforms() {
    conformance::adapter(async || Server(StandIn::start().await.unwrap())).await;
}

#[async_trait]
impl Counterpart for Server {
    async fn open(&self, is_wrong: bool) -> Arc<dyn Adapter> {
        let mut settings = self.0.add_bot(BOT, "test-key", "Claw");
        if is_wrong {
            settings["secret"] = "wrong-secret".into();
        }
        open(settings).await
    }

    fn cast(&self) -> Cast {
        Cast {
            bot: BOT.into(),
            person: USER.into(),
            private: Chat::private(USER),
            group: Chat::group("test-group"),
        }
    }

    async fn say(&self, saying: Saying) -> MessageId {
        let text = |text: &str| json!({ "msgtype": "text", "text": { "content": text } });
        let mut content = match &saying.attachment {
            Some((kind, bytes)) => {
                json!({ "msgtype": kind.as_str(), kind.as_str(): self.0.host(bytes) })
            }
            None if saying.chat.is_private() => text(&saying.text),
            None => text(&format!("@Claw {}", saying.text)),
        };
        if let Some((_, words)) = &saying.quote {
            content["quote"] = text(words);
        }
        self.0.send(BOT, &saying.chat, USER, content).await.into()
    }

    async fn redeliver(&self, message: &MessageId) {
        self.0.redeliver(message.as_str());
    }

    async fn send_garbage(&self) {
        self.0.send_raw(BOT, "{\"cmd\":");
    }

    async fn hang_up(&self) {
        self.0.hang_up(BOT).await;
    }

    fn fail_next_send(&self, fault: Fault) {
        self.0.fail_next(Mishap::Code(if fault == Fault::Refusal { 93001 } else { 45009 }));
    }

    fn posted(&self) -> Vec<Posted> {
        let posted = self.0.posts().into_iter().map(|post| Posted {
            chat: post.chat.id.to_string(),
            pings: post.text.contains("<@"),
            text: post.text.replace('\u{200b}', ""),
            attachments: post.attachment.into_iter().collect(),
        });
        posted.collect()
    }

    fn buttons_on_last_post(&self) -> Option<usize> {
        let card = self.0.posts().pop().unwrap();
        Some(card.body["template_card"]["button_list"].as_array().map_or(0, Vec::len))
    }

    async fn choose(&self, index: usize) -> bool {
        self.0.press(&self.0.posts().pop().unwrap(), USER, index).await;
        true
    }
}
