//! The conformance suite that every adapter must pass.

use std::sync::Arc;

use async_trait::async_trait;
use claw_matrix::{
    Matrix,
    stand_in::{BOT, StandIn},
};
use claw_protocol::{Chat, MessageId, adapter::Adapter};
use claw_testkit::conformance::{self, Cast, Counterpart, Fault, Posted, Saying};
use serde_json::{Value, json};

use crate::MEI;

struct Server {
    home: StandIn,
    direct: String,
    group: String,
}

#[tokio::test]
async fn the_adapter_conforms() {
    conformance::adapter(async || {
        let home = StandIn::start().await.unwrap();
        Server {
            direct: home.room(None, &[MEI, BOT]),
            group: home.room(Some("Team"), &[MEI, BOT]),
            home,
        }
    })
    .await;
}

impl Server {
    /// Returns the bot's messages as they read after their edits.
    fn messages(&self) -> Vec<Value> {
        let mut messages = Vec::<Value>::new();
        for event in self.home.sent("m.room.message") {
            let target = &event["content"]["m.relates_to"]["event_id"];
            match messages.iter_mut().find(|message| message["event_id"] == *target) {
                Some(message) => message["content"] = event["content"]["m.new_content"].clone(),
                None => messages.push(event),
            }
        }
        messages
    }
}

#[async_trait]
impl Counterpart for Server {
    async fn open(&self, is_wrong: bool) -> Arc<dyn Adapter> {
        let mut settings = self.home.settings();
        if is_wrong {
            settings["access_token"] = "wrong-secret".into();
        }
        conformance::open(Matrix::default(), settings).await
    }

    fn cast(&self) -> Cast {
        Cast {
            bot: BOT.into(),
            person: MEI.into(),
            private: Chat::private(self.direct.as_str()),
            group: Chat::group(self.group.as_str()),
        }
    }

    async fn say(&self, saying: Saying) -> MessageId {
        let mut content = json!({ "msgtype": "m.text", "body": saying.text, "m.mentions": {} });
        if !saying.chat.is_private() {
            content["body"] = format!("Claw: {}", saying.text).into();
            content["formatted_body"] =
                format!("<a href=\"https://matrix.to/#/{BOT}\">Claw</a>: …").into();
            content["m.mentions"]["user_ids"] = json!([BOT]);
        }
        if let Some((kind, bytes)) = &saying.attachment {
            content = json!({ "msgtype": format!("m.{}", kind.as_str()), "body": "a", "url": self.home.host(bytes) });
        }
        if let Some((id, _)) = &saying.quote {
            content["m.relates_to"] = json!({ "m.in_reply_to": { "event_id": id } });
        }
        self.home.send(saying.chat.id.as_str(), MEI, "m.room.message", content).into()
    }

    fn is_acknowledged(&self, message: &MessageId) -> Option<bool> {
        Some(self.home.is_past(message.as_str()))
    }

    async fn acknowledged(&self, message: &MessageId) {
        self.home.past(message.as_str()).await;
    }

    async fn redeliver(&self, message: &MessageId) {
        self.home.redeliver(message.as_str());
    }

    async fn send_garbage(&self) {
        self.home.send(&self.group, MEI, "m.reaction", json!({ "m.relates_to": 7 }));
    }

    async fn hang_up(&self) {
        self.home.break_sync().await;
    }

    fn fail_next_send(&self, fault: Fault) {
        match fault {
            Fault::Refusal => self.home.refuse_next(403, json!({ "errcode": "M_FORBIDDEN" })),
            Fault::RateLimit => self
                .home
                .refuse_next(429, json!({ "errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 10 })),
        }
    }

    fn posted(&self) -> Vec<Posted> {
        let posted = self.messages().into_iter().map(|event| {
            let content = &event["content"];
            let mentions = &content["m.mentions"];
            Posted {
                chat: event["room_id"].as_str().unwrap().into(),
                text: content["body"].as_str().unwrap().into(),
                // Without that list, clients look for names and for @room in the text.
                pings: !mentions.is_object()
                    || mentions["room"] == true
                    || mentions["user_ids"][0].is_string(),
                attachments: content["url"]
                    .as_str()
                    .and_then(|url| self.home.file(url))
                    .into_iter()
                    .collect(),
            }
        });
        posted.collect()
    }

    async fn choose(&self, index: usize) -> bool {
        let question = self.messages().pop().unwrap();
        let key = ["✅\u{fe0f}", "❌"][index];
        let relation =
            json!({ "rel_type": "m.annotation", "event_id": question["event_id"], "key": key });
        self.home.send(&self.group, MEI, "m.reaction", json!({ "m.relates_to": relation }));
        true
    }

    fn group_name(&self) -> Option<&str> {
        Some("Team")
    }

    fn person_name(&self) -> Option<&str> {
        Some("Mei")
    }

    fn last_post_is_voice(&self) -> bool {
        self.messages().pop().unwrap()["content"]["org.matrix.msc3245.voice"].is_object()
    }
}
