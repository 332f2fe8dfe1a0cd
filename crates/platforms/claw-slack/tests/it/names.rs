//! What reaches the model as words: names in place of ids, and the transcripts of clips.

use std::sync::Arc;

use claw_protocol::Chat;
use claw_slack::stand_in::{BOT, CHANNEL, Fault, PERSON};
use claw_testkit::Recorder;
use serde_json::json;

use crate::start;

#[tokio::test]
async fn public_channels_and_user_groups_are_named_if_the_scopes_allow() {
    let (server, adapter) = start().await;
    let inbox = Recorder::run(Arc::clone(&adapter));
    let text = "<#C0000001|> <#G0000001> <#C0000009> <!subteam^S0000001>";
    server.deliver(BOT, &server.write(CHANNEL, None, text)).await;
    let event = inbox.event(|_| true).await;
    for (fault, expected) in [
        (None, "#tea-club #G0000001 #C0000009 @oncall"),
        (Some(Fault::NoNameScopes), "#C0000001 #G0000001 #C0000009 !subteam^S0000001"),
    ] {
        server.fail(fault);
        let mut message = event.message().unwrap().clone();
        adapter.complete(&event.address.chat, &mut message).await.unwrap();
        assert_eq!(message.text(), expected);
    }
}

#[tokio::test]
async fn a_missing_scope_is_named_and_a_stranger_has_no_name() {
    let (server, adapter) = start().await;
    let chat = Chat::group(CHANNEL);
    assert_eq!(adapter.member_name(&chat, &"U0000009".into()).await, Ok(None));
    server.fail(Some(Fault::NoNameScopes));
    let error = adapter.chat_name(&chat).await.unwrap_err();
    assert!(error.to_string().contains("channels:read"), "{error}");
    let error = adapter.member_name(&chat, &PERSON.into()).await.unwrap_err();
    assert!(error.to_string().contains("users:read"), "{error}");
}

#[tokio::test]
async fn a_clip_has_its_transcript_only_if_that_is_whole() {
    let (server, adapter) = start().await;
    let inbox = Recorder::run(adapter);
    for (has_more, expected) in [(false, "[voice: Good night.]"), (true, "[audio: clip.mp4]")] {
        let mut clip = server.add_file("clip.mp4", "video/mp4", vec![0]);
        clip["subtype"] = "slack_audio".into();
        let preview = json!({ "content": "Good night.", "has_more": has_more });
        clip["transcription"] = json!({ "status": "complete", "preview": preview });
        let mut wire = server.write(CHANNEL, None, "");
        wire["files"] = json!([clip]);
        let id = server.deliver(BOT, &wire).await;
        let event = inbox.event(|event| event.message_id().as_str() == id).await;
        assert_eq!(event.message().unwrap().text(), expected);
    }
}
