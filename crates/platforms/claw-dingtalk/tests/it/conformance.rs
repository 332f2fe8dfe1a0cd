//! The conformance suite that every adapter must pass.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use claw_dingtalk::stand_in::{self, GROUP, PERSON, StandIn};
use claw_protocol::{Chat, MediaKind, MessageId, adapter::Adapter};
use claw_testkit::conformance::{self, Cast, Counterpart, Fault, Posted, Saying};
use serde_json::{Value, json};

use crate::APP;

struct Organisation {
    server: StandIn,
    said: Mutex<HashMap<MessageId, Value>>,
}

#[tokio::test]
async fn the_adapter_conforms() {
    conformance::adapter(async || Organisation {
        server: StandIn::start(&[APP]).await.unwrap(),
        said: Mutex::default(),
    })
    .await;
}

#[async_trait]
impl Counterpart for Organisation {
    async fn open(&self, is_wrong: bool) -> Arc<dyn Adapter> {
        let mut keys = self.server.settings(APP);
        if is_wrong {
            keys["client_secret"] = "wrong-secret".into();
        }
        crate::open(keys).await
    }

    fn cast(&self) -> Cast {
        Cast {
            bot: APP.into(),
            person: PERSON.into(),
            private: Chat::private(PERSON),
            group: Chat::group(GROUP),
        }
    }

    async fn say(&self, saying: Saying) -> MessageId {
        let mut message = self.server.message(APP, !saying.chat.is_private(), &saying.text);
        if let Some((id, text)) = saying.quote {
            message["text"]["repliedMsg"] =
                json!({ "msgType": "text", "msgId": id, "content": { "text": text } });
        }
        if let Some((kind, bytes)) = saying.attachment {
            message["msgtype"] = if kind == MediaKind::Image { "picture" } else { "file" }.into();
            message["content"] = json!({ "downloadCode": self.server.add_file(bytes) });
        }
        let id = MessageId::from(self.server.deliver(APP, &message).await);
        self.said.lock().unwrap().insert(id.clone(), message);
        id
    }

    fn is_acknowledged(&self, message: &MessageId) -> Option<bool> {
        Some(self.server.is_acknowledged(message.as_str()))
    }

    async fn acknowledged(&self, message: &MessageId) {
        self.server.acknowledged(message.as_str()).await;
    }

    async fn redeliver(&self, message: &MessageId) {
        let message = self.said.lock().unwrap()[message].clone();
        self.server.deliver(APP, &message).await;
    }

    async fn send_garbage(&self) {
        self.server.push_raw(APP, "{not json".into()).await;
    }

    async fn hang_up(&self) {
        self.server.hang_up(APP).await;
    }

    fn fail_next_send(&self, fault: Fault) {
        self.server.fail_sends(Some(match fault {
            Fault::Refusal => stand_in::Fault::Refusal,
            Fault::RateLimit => stand_in::Fault::RateLimit,
        }));
    }

    fn group_name(&self) -> Option<&str> {
        Some("Tea Club")
    }

    fn person_name(&self) -> Option<&str> {
        Some("Tester")
    }

    fn last_post_is_voice(&self) -> bool {
        self.server.posts().pop().unwrap().voice_ms == Some(1200)
    }

    fn posted(&self) -> Vec<Posted> {
        let read = |post: stand_in::Post| Posted {
            chat: post.chat,
            text: post.text,
            pings: post.pings,
            attachments: post.attachment.into_iter().collect(),
        };
        self.server.posts().into_iter().map(read).collect()
    }
}
