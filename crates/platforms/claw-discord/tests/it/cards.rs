//! Closing questions, and the presses of their buttons.

use claw_discord::stand_in::CHANNEL;
use claw_protocol::{
    Chat, Choice, Draft, MessageId,
    adapter::{Adapter, CallError},
};

use crate::connected;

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
async fn a_press_has_a_name() {
    let (server, adapter, inbox) = connected().await;
    ask(&*adapter, &question("Run it?")).await;
    server.press(&server.posts()[0], 1);
    assert_eq!(inbox.event(|event| event.reaction().is_some()).await.sender.name, "tester");
}

#[tokio::test]
async fn a_result_is_escaped_or_else_a_footer_and_links_get_no_preview() {
    let link = "Open https://example.com ?";
    let long = format!("{link} {}", "*".repeat(1970));
    for (text, result, ending) in [
        (link, "By *Bo*", "\n\nBy \\*Bo\\*"),
        (link, "By `Bo`", "\nBy `Bo`"),
        (&long, "By *Bo*", "\nBy *Bo*"),
    ] {
        let (server, adapter, _inbox) = connected().await;
        let mut draft = question(text);
        draft.is_literal = false;
        let id = ask(&*adapter, &draft).await;
        close(&*adapter, &id, &draft, result).await.unwrap();
        let closed = server.posts().remove(0);
        assert_eq!(closed.text, format!("{text}{ending}"));
        assert!(closed.buttons().is_empty());
        assert!(!closed.has_previews);
    }
}

#[tokio::test]
async fn closing_a_deleted_question_is_an_error_and_posts_nothing() {
    let (server, adapter, _inbox) = connected().await;
    let draft = question("Run it?");
    let id = ask(&*adapter, &draft).await;
    server.delete(CHANNEL, &[id.as_str()]);
    let error = close(&*adapter, &id, &draft, "Expired").await.unwrap_err();
    assert!(error.to_string().contains("10008"), "{error}");
    assert_eq!(server.posts().len(), 1);
}
