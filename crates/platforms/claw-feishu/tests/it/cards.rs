//! Closing questions.

use claw_protocol::{Chat, Choice, Draft, MessageId, adapter::CallError};
use serde_json::json;

use crate::{Fixture, GROUP, limits::MAX_MESSAGE_CHARS, wait_for_event};

fn question(text: &str) -> Draft {
    let mut draft = Draft::plain(text);
    draft.choices = vec![Choice::new("✅", "approve"), Choice::new("🔁", "approve for this task")];
    draft
}

impl Fixture {
    async fn ask(&self, draft: &Draft) -> MessageId {
        self.adapter.send(&Chat::group(GROUP), draft, &draft.text()).await.unwrap().unwrap()
    }

    async fn close(&self, id: &MessageId, draft: &Draft, result: &str) -> Result<(), CallError> {
        let chat = Chat::group(GROUP);
        self.adapter.cards(&chat).unwrap().close(&chat, id, draft, result).await
    }
}

#[tokio::test]
async fn a_press_on_a_card_that_has_just_closed_is_still_reported() {
    let fixture = Fixture::new(json!({})).await;
    let draft = question("Run *it*?");
    let id = fixture.ask(&draft).await;
    let open = fixture.tenant.posted().remove(0);
    fixture.close(&id, &draft, "Expired").await.unwrap();
    assert_eq!(fixture.tenant.closed(id.as_str()).await.text, "Run *it*?\nExpired");

    fixture.tenant.click_on("mei", &open, 1);
    assert!(wait_for_event(&fixture.inbox, id.as_str()).await.reaction().unwrap().is_press);
}

#[tokio::test]
async fn a_question_whose_card_was_refused_is_closed_as_a_post() {
    let fixture = Fixture::new(json!({})).await;
    fixture.tenant.fail_next_send(230099);
    let draft = question("Run *it*?");
    let id = fixture.ask(&draft).await;
    fixture.close(&id, &draft, "Approved by <at id=all></at>").await.unwrap();
    let closed = fixture.tenant.closed(id.as_str()).await;
    assert_eq!(closed.kind, "post");
    assert_eq!(closed.text, "Run *it*?\nApproved by <at id=all></at>");
    assert!(!closed.pings);
}

#[tokio::test]
async fn the_longest_result_fits_under_the_largest_card_and_the_largest_post() {
    let fixture = Fixture::new(json!({})).await;
    for kind in ["interactive", "post"] {
        if kind == "post" {
            fixture.tenant.fail_next_send(230099);
        }
        // No character takes more bytes in a request than a control character.
        let draft = question(&("\u{1}".repeat(MAX_MESSAGE_CHARS - kind.len()) + kind));
        let id = fixture.ask(&draft).await;
        fixture.close(&id, &draft, &"🙂".repeat(999)).await.unwrap();
        let closed = fixture.tenant.closed(id.as_str()).await;
        assert_eq!(closed.kind, kind);
        assert!(closed.text.ends_with("🙂…"));
    }
}

#[tokio::test]
async fn closing_a_recalled_question_is_an_error() {
    let fixture = Fixture::new(json!({})).await;
    let draft = question("Run it?");
    let id = fixture.ask(&draft).await;
    fixture.tenant.recall(id.as_str());
    let error = fixture.close(&id, &draft, "Expired").await.unwrap_err();
    assert!(error.to_string().contains("230011"), "{error}");
}
