//! A long answer goes as one merged forward, where the platform has those.

use std::sync::Arc;

use async_trait::async_trait;
use claw_protocol::{
    Chat, Draft, Media, MessageId, Segment,
    adapter::{Adapter, CallError, Capabilities, Inbox, SendError},
};
use claw_testkit::Stage;
use futures::future::BoxFuture;

const ANSWER: &str = "\"one\"\n\"two\"\n\"three\"";

/// The stage's platform, with merged forwards that it either takes or refuses.
struct Forwarding {
    platform: Arc<dyn Adapter>,
    refuses: bool,
}

#[async_trait]
impl Adapter for Forwarding {
    fn capabilities(&self) -> Capabilities {
        self.platform.capabilities().with_sends_forwards(true)
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        self.platform.run(inbox, stop).await;
    }

    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<Option<MessageId>, SendError> {
        if self.refuses && matches!(draft.segments[..], [Segment::Forward { .. }]) {
            return Err(SendError::Refused("no forwards".into()));
        }
        self.platform.send(chat, draft, key).await
    }

    async fn download(&self, chat: &Chat, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        self.platform.download(chat, media, limit).await
    }
}

async fn start(forward_after_parts: usize, refuses: bool) -> Stage {
    Stage::start(|config| {
        let account = &mut config.accounts[0];
        account.policy.reply.forward_after_parts = forward_after_parts;
        account.adapter = Arc::new(Forwarding { platform: account.adapter.clone(), refuses });
    })
    .await
}

/// Has the model give [`ANSWER`], and returns what the chat gets.
async fn answer(stage: &Stage) -> Vec<String> {
    stage.model.script(|_| ANSWER.to_owned());
    assert_eq!(stage.outcome(stage.private("mei", "go on").await).await, "replied");
    stage.platform.texts()
}

#[tokio::test(start_paused = true)]
async fn an_answer_of_more_parts_than_the_setting_is_one_forward() {
    let forward = "[forwarded messages:\nmain: one\nmain: two\nmain: three]";
    assert_eq!(answer(&start(2, false).await).await, [forward]);
    for setting in [0, 3] {
        assert_eq!(answer(&start(setting, false).await).await, ["one", "two", "three"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_platform_without_forwards_gets_the_parts() {
    let stage =
        Stage::start(|config| config.accounts[0].policy.reply.forward_after_parts = 1).await;
    assert_eq!(answer(&stage).await, ["one", "two", "three"]);
}

#[tokio::test(start_paused = true)]
async fn a_refused_forward_arrives_as_its_parts_in_order() {
    assert_eq!(answer(&start(2, true).await).await, ["one", "two", "three"]);
}
