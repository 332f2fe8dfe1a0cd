//! Closing questions, and the presses of their buttons.

use claw_protocol::{
    Chat, Choice, Draft, MessageId,
    adapter::{Adapter, CallError},
};
use claw_slack::stand_in::{CHANNEL, Fault};
use claw_testkit::Recorder;

use crate::start;

fn question(text: &str) -> Draft {
    let mut draft = Draft::plain(text);
    draft.choices = vec![Choice::new("✅", "approve"), Choice::new("🔁", "approve for this task")];
    draft
}

async fn ask(adapter: &dyn Adapter, draft: &Draft) -> MessageId {
    adapter.send(&Chat::group(CHANNEL), draft, "key").await.unwrap().unwrap()
}

async fn close(
    adapter: &dyn Adapter,
    id: &MessageId,
    draft: &Draft,
    result: &str,
) -> Result<(), CallError> {
    let chat = Chat::group(CHANNEL);
    adapter.cards(&chat).unwrap().close(&chat, id, draft, result).await
}

#[tokio::test]
async fn a_press_has_the_handle_if_the_name_cannot_be_looked_up() {
    let (server, adapter) = start().await;
    server.fail(Some(Fault::NoNameScopes));
    ask(&*adapter, &question("Run it?")).await;
    let inbox = Recorder::run(adapter);
    assert!(server.press(&server.posts()[0], 1).await);
    assert_eq!(inbox.event(|event| event.reaction().is_some()).await.sender.name, "tester.handle");
}

#[tokio::test]
async fn a_question_sent_as_plain_text_is_closed_only_with_blocks() {
    let (server, adapter) = start().await;
    server.fail(Some(Fault::NoBlocks));
    let draft = question("Run *it*?");
    let id = ask(&*adapter, &draft).await;
    let error = close(&*adapter, &id, &draft, "Expired").await.unwrap_err();
    assert!(error.to_string().contains("left as it is"), "{error}");
    assert_eq!(server.posts()[0].text, "Run *it*?");

    server.fail(None);
    close(&*adapter, &id, &draft, "Expired").await.unwrap();
    assert_eq!(server.posts()[0].text, "Run *it*?\nExpired");
}

#[tokio::test]
async fn closing_a_deleted_question_is_an_error_and_posts_nothing() {
    let (server, adapter) = start().await;
    let error = close(&*adapter, &"1.2".into(), &question("Run it?"), "Expired").await.unwrap_err();
    assert!(error.to_string().contains("message_not_found"), "{error}");
    assert!(server.posts().is_empty());
}
