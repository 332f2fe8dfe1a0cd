//! Talking to an agent without a platform.

use std::sync::Arc;

use claw_agent::{AskError, Conversation};
use claw_llm::Failure;
use claw_protocol::{
    Sender,
    tool::{self, Caller, NoArguments},
};
use claw_store::{Outcome, SqlStore};
use claw_testkit::{Reply, Stage};
use serde_json::json;

/// Returns a conversation with a tool for everyone and one for admins, and the stage that has its model and folder.
async fn start() -> (Conversation, Stage) {
    let stage = Stage::start(|config| config.accounts.clear()).await;
    let whoami = |name: &str| {
        tool::from_fn(name, "Who asks?", async |_: NoArguments, caller: Caller| {
            Ok(caller.sender.name)
        })
    };
    let config = stage.config.clone().with_member_tool(whoami("whoami")).with_tool(whoami("audit"));
    let store = Arc::new(SqlStore::in_memory().unwrap());
    (Conversation::start(store, config).await.unwrap(), stage)
}

#[tokio::test(start_paused = true)]
async fn each_sender_has_a_chat_of_their_own_and_the_tool_knows_them() {
    let (conversation, stage) = start().await;
    stage.model.script(|asked| match asked.follows_tool() {
        true => Reply::from(format!("<think>Easy.</think>You are {}.", asked.newest())),
        false => Reply::call("whoami", json!({})),
    });
    let mei = conversation.ask_as(Sender::new("mei", "Mei"), "My code is 4711. Who am I?").await;
    assert_eq!(mei.unwrap(), "You are Mei.");
    let li = conversation.ask_as(Sender::new("li", "Li"), "And my code?").await;
    assert_eq!(li.unwrap(), "You are Li.");
    assert!(!stage.model.last().text().contains("4711"));
}

#[tokio::test(start_paused = true)]
async fn no_sender_can_pass_for_the_program() {
    let (conversation, stage) = start().await;
    stage.model.script(|asked| format!("audit: {}", asked.tools.contains(&"audit".into())));
    assert_eq!(conversation.ask("May I?").await.unwrap(), "audit: true");
    let impostor = Sender::new("program", "");
    assert_eq!(conversation.ask_as(impostor, "May I?").await.unwrap(), "audit: false");
}

#[tokio::test(start_paused = true)]
async fn a_failure_or_silence_is_an_error_and_never_a_reply() {
    let (conversation, stage) = start().await;
    stage.model.script(|_| Reply::error(Failure::Auth, "the key is wrong"));
    let error = conversation.ask("Hello?").await.unwrap_err().to_string();
    assert!(error.contains("failed") && error.contains("the key is wrong"), "{error}");

    stage.model.script(|_| "NO_REPLY");
    let Err(AskError::NoReply { explanation, .. }) = conversation.ask("Bye").await else {
        panic!()
    };
    assert_eq!(explanation.verdict.outcome, Outcome::Silent);
}

#[tokio::test(start_paused = true)]
async fn the_reply_includes_what_follows_from_a_subagent() {
    let (conversation, stage) = start().await;
    stage.model.script(|asked| match asked.newest() {
        _ if asked.follows_tool() => Reply::from("I will look."),
        text if text.contains("Seven") => Reply::from("We have seven."),
        text if text.contains("Count them") => Reply::from("Seven"),
        _ => Reply::call("spawn", json!({ "task": "Count them" })),
    });
    assert_eq!(conversation.ask("Lamps?").await.unwrap(), "I will look.\n\nWe have seven.");
}
