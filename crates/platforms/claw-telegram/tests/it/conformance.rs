//! The conformance suite that every adapter must pass.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use claw_protocol::{Chat, MediaKind, MessageId, adapter::Adapter};
use claw_telegram::stand_in::{self, GROUP, PERSON, StandIn};
use claw_testkit::conformance::{self, Cast, Counterpart, Fault, Posted, Saying};
use serde_json::{Value, json};

use crate::BOT;

struct Service {
    server: StandIn,
    /// Each message, and the update that carried it.
    delivered: Mutex<HashMap<MessageId, (Value, i64)>>,
}

#[tokio::test]
async fn the_adapter_conforms() {
    conformance::adapter(async || Service {
        server: StandIn::start(&[BOT]).await.unwrap(),
        delivered: Mutex::default(),
    })
    .await;
}

impl Service {
    fn delivered(&self, id: &MessageId) -> (Value, i64) {
        self.delivered.lock().unwrap()[id].clone()
    }
}

#[async_trait]
impl Counterpart for Service {
    async fn open(&self, is_wrong: bool) -> Arc<dyn Adapter> {
        let mut keys = self.server.settings(BOT);
        if is_wrong {
            keys["token"] = "10001:wrong-secret".into();
        }
        crate::open(keys).await
    }

    fn cast(&self) -> Cast {
        Cast {
            bot: BOT.to_string().into(),
            person: PERSON.to_string().into(),
            private: Chat::private(PERSON.to_string()),
            group: Chat::group(GROUP.to_string()),
        }
    }

    async fn say(&self, saying: Saying) -> MessageId {
        let mention = if saying.chat.is_private() { "" } else { " @test10001_bot" };
        let mut message =
            self.server.message(saying.chat.id.as_str().parse().unwrap(), &(saying.text + mention));
        if let Some((id, _)) = saying.quote {
            message["reply_to_message"] = self.delivered(&id).0;
        }
        if let Some((kind, bytes)) = saying.attachment {
            let file = json!({ "file_id": self.server.add_file(bytes), "width": 90 });
            match kind {
                MediaKind::Image => {
                    message["photo"] = json!([file, { "file_id": "thumbnail", "width": 9 }])
                }
                _ => message["document"] = file,
            }
        }
        let id = MessageId::from(message["message_id"].to_string());
        let update = self.server.deliver(BOT, "message", &message);
        self.delivered.lock().unwrap().insert(id.clone(), (message, update));
        id
    }

    fn is_acknowledged(&self, message: &MessageId) -> Option<bool> {
        Some(self.server.is_confirmed(BOT, self.delivered(message).1))
    }

    async fn acknowledged(&self, message: &MessageId) {
        self.server.confirmed(BOT, self.delivered(message).1).await;
    }

    async fn redeliver(&self, message: &MessageId) {
        self.server.deliver(BOT, "message", &self.delivered(message).0);
    }

    async fn send_garbage(&self) {
        self.server.deliver(BOT, "message", &json!({ "chat": "none" }));
    }

    async fn hang_up(&self) {
        self.server.hang_up(BOT).await;
    }

    fn fail_next_send(&self, fault: Fault) {
        let fault = match fault {
            Fault::Refusal => {
                stand_in::Fault::Refusal(403, "Forbidden: bot was kicked from the group chat")
            }
            Fault::RateLimit => stand_in::Fault::RateLimit,
        };
        self.server.fail_next("sendMessage", fault);
    }

    fn group_name(&self) -> Option<&str> {
        Some("Tea Club")
    }

    fn person_name(&self) -> Option<&str> {
        Some("Tester")
    }

    fn last_post_is_voice(&self) -> bool {
        self.server.posts().pop().unwrap().arguments["voice"].is_string()
    }

    fn posted(&self) -> Vec<Posted> {
        let read = |post: stand_in::Post| Posted {
            chat: post.chat.to_string(),
            text: post.text,
            pings: post.pings,
            attachments: post.attachment.into_iter().collect(),
        };
        self.server.posts().into_iter().map(read).collect()
    }

    fn buttons_on_last_post(&self) -> Option<usize> {
        Some(self.server.posts().pop().unwrap().buttons().len())
    }

    async fn choose(&self, index: usize) -> bool {
        self.server.press(&self.server.posts().pop().unwrap(), index).unwrap();
        self.server.call("answerCallbackQuery", 1).await;
        true
    }
}
