//! The conformance suite that every adapter must pass.

use std::sync::Arc;

use async_trait::async_trait;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_onebot::stand_in::{Fate, Sent, StandIn, at, reply, text};
use claw_protocol::{
    Chat, MediaKind, MessageId,
    adapter::{Adapter, Platform as _},
};
use claw_testkit::conformance::{self, Cast, Counterpart, Fault, Posted, Saying};
use futures::FutureExt as _;
use serde_json::json;

use crate::harness::{ALICE, BOT, GROUP, TOKEN, account, platform};

struct Qq {
    server: StandIn,
    url: String,
}

#[tokio::test]
async fn the_adapter_conforms() {
    conformance::adapter(async || {
        let server = StandIn::new(BOT);
        Qq { url: server.listen(Some(TOKEN)), server }
    })
    .await;
}

#[async_trait]
impl Counterpart for Qq {
    async fn open(&self, is_wrong: bool) -> Arc<dyn Adapter> {
        let token = if is_wrong { "wrong-secret" } else { TOKEN };
        platform()
            .open(&account("default", json!({ "url": self.url, "access_token": token })))
            .await
            .unwrap()
    }

    fn cast(&self) -> Cast {
        Cast {
            bot: BOT.to_string().into(),
            person: ALICE.to_string().into(),
            private: Chat::private(ALICE.to_string()),
            group: Chat::group(GROUP.to_string()),
        }
    }

    async fn say(&self, saying: Saying) -> MessageId {
        let mut segments =
            Vec::from_iter(saying.quote.map(|(id, _)| reply(id.as_str().parse().unwrap())));
        let group = (!saying.chat.is_private()).then_some(GROUP);
        segments.extend(group.map(|_| at(BOT)));
        segments.push(text(&saying.text));
        if let Some((kind, bytes)) = saying.attachment {
            let action = if kind == MediaKind::Image { "get_image" } else { "get_file" };
            self.server.answer(action, Ok(json!({ "base64": BASE64_STANDARD.encode(bytes) })));
            segments
                .push(json!({ "type": kind.as_str(), "data": { "file": "a", "file_id": "a" } }));
        }
        self.server
            .message(json!({ "group_id": group, "user_id": ALICE, "message": segments }))
            .to_string()
            .into()
    }

    fn say_while_away(&self, text: &str) -> Option<MessageId> {
        Some(self.server.unheard(json!({ "user_id": ALICE, "message": text })).to_string().into())
    }

    async fn redeliver(&self, message: &MessageId) {
        self.server.redeliver(message.as_str().parse().unwrap());
    }

    async fn send_garbage(&self) {
        self.server.raw("{not json");
    }

    async fn hang_up(&self) {
        self.server.hang_up().await;
        self.server.come_back();
        self.server.connections(1).await;
    }

    fn has_rate_limit(&self) -> bool {
        false
    }

    fn fail_next_send(&self, _: Fault) {
        self.server.next_sends([Fate::Refused]);
    }

    fn group_name(&self) -> Option<&str> {
        Some("Tea Club")
    }

    fn person_name(&self) -> Option<&str> {
        Some("user200001")
    }

    fn last_post_is_voice(&self) -> bool {
        let last = self.server.sent(0).now_or_never().unwrap().pop().unwrap();
        !last.values("record", "file").is_empty()
    }

    fn posted(&self) -> Vec<Posted> {
        let decode =
            |file: &str| BASE64_STANDARD.decode(file.trim_start_matches("base64://")).unwrap();
        let read = |sent: &Sent| Posted {
            chat: sent.chat.to_string(),
            text: sent.text.clone(),
            pings: !sent.values("at", "qq").is_empty(),
            attachments: ["image", "file", "record"]
                .iter()
                .flat_map(|kind| sent.values(kind, "file"))
                .map(decode)
                .collect(),
        };
        self.server.sent(0).now_or_never().unwrap().iter().map(read).collect()
    }

    async fn choose(&self, index: usize) -> bool {
        let question = self.server.nth_sent(1).await;
        self.server.react(GROUP, ALICE, question.id, ['✅', '❌'][index], true);
        true
    }
}
