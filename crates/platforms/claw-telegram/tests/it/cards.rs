//! Closing questions, and the presses of their buttons.

use claw_protocol::{
    Chat, Choice, Draft, MessageId,
    adapter::{Adapter, CallError},
};
use claw_telegram::stand_in::{Fault, GROUP};

use crate::start;

fn question(text: &str) -> Draft {
    let mut draft = Draft::plain(text);
    draft.choices = vec![Choice::new("✅", "approve"), Choice::new("🔁", "approve for this task")];
    draft
}

async fn ask(adapter: &dyn Adapter, draft: &Draft) -> MessageId {
    adapter.send(&Chat::group(GROUP.to_string()), draft, "key").await.unwrap().unwrap()
}

async fn close(
    adapter: &dyn Adapter,
    id: &MessageId,
    draft: &Draft,
    result: &str,
) -> Result<(), CallError> {
    let chat = Chat::group(GROUP.to_string());
    adapter.cards(&chat).unwrap().close(&chat, id, draft, result).await
}

#[tokio::test]
async fn a_press_has_a_name_and_its_answer_claims_nothing() {
    let (server, adapter, inbox) = start().await;
    ask(&*adapter, &question("Run it?")).await;
    server.press(&server.posts()[0], 1).unwrap();
    assert_eq!(inbox.event(|event| event.reaction().is_some()).await.sender.name, "Tester");
    assert!(server.call("answerCallbackQuery", 1).await["text"].is_null());
}

#[tokio::test]
async fn a_question_whose_formatting_was_refused_stays_plain() {
    let (server, adapter, _inbox) = start().await;
    for method in ["sendMessage", "editMessageText"] {
        server.fail_next(method, Fault::Refusal(400, "Bad Request: can't parse entities"));
    }
    let mut draft = question("👍 Run **it**?");
    draft.is_literal = false;
    let id = ask(&*adapter, &draft).await;
    close(&*adapter, &id, &draft, "Approved by @mei").await.unwrap();
    let closed = server.posts().remove(0);
    assert_eq!(closed.text, "👍 Run **it**?\n\nApproved by @mei");
    assert!(!closed.pings);
    assert_eq!(closed.arguments["link_preview_options"]["is_disabled"], true);
}

#[tokio::test]
async fn a_full_question_loses_its_buttons_and_the_missing_result_is_an_error() {
    let (server, adapter, _inbox) = start().await;
    let draft = question(&"a".repeat(4090));
    let id = ask(&*adapter, &draft).await;
    for _ in 0..2 {
        let error = close(&*adapter, &id, &draft, "Expired").await.unwrap_err();
        assert!(error.to_string().contains("no room"), "{error}");
        let closed = server.posts().remove(0);
        assert_eq!(closed.text, draft.text());
        assert!(closed.buttons().is_empty());
    }
}

#[tokio::test]
async fn closing_a_deleted_question_is_an_error_and_posts_nothing() {
    let (server, adapter, _inbox) = start().await;
    let error = close(&*adapter, &"99".into(), &question("Run it?"), "Expired").await.unwrap_err();
    assert!(error.to_string().contains("not found"), "{error}");
    assert!(server.posts().is_empty());
}
