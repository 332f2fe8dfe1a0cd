//! Posting, editing and reacting.

use claw_protocol::{Chat, Draft, Segment, adapter::SendError};
use claw_slack::stand_in::{BOT, CHANNEL, Fault};
use jiff::Timestamp;

use crate::{
    limits::{HISTORY_PAGES, MESSAGE_CHARS},
    open, start,
};

#[tokio::test]
async fn a_send_without_a_receipt_is_found_in_history() {
    let (server, adapter) = start().await;
    let history = adapter.history().unwrap();
    let since = Timestamp::UNIX_EPOCH;
    server.fail(Some(Fault::LostReceipt));
    for chat in [Chat::group(CHANNEL), Chat::group(CHANNEL).in_thread("1700.000100")] {
        let draft = Draft::plain("once");
        assert_eq!(history.find_sent(&chat, &draft, since).await, Ok(Vec::new()));
        assert!(matches!(adapter.send(&chat, &draft, "k").await, Err(SendError::Unconfirmed(_))));
        let posted = server.posts().pop().unwrap().ts.into();
        assert_eq!(history.find_sent(&chat, &draft, since).await, Ok(vec![posted]));
    }
    for _ in 0..HISTORY_PAGES * 100 {
        server.write(CHANNEL, None, "chatter");
    }
    assert!(history.find_sent(&Chat::group(CHANNEL), &Draft::plain("once"), since).await.is_err());
}

#[tokio::test]
async fn a_rate_limit_pauses_only_its_method() {
    let (server, adapter) = start().await;
    let chat = Chat::group(CHANNEL);
    for fault in [Some(Fault::RateLimit), None] {
        server.fail(fault);
        let sent = adapter.send(&chat, &Draft::plain("a"), "k").await;
        assert!(
            matches!(sent, Err(SendError::RateLimited { retry_after }) if retry_after.as_secs() > 5)
        );
        // The second time, Slack answers `already_reacted`, which counts as success.
        let reactions = adapter.reactions(&chat).unwrap();
        reactions.react(&chat, &"1700.000100".into(), &"🤔".into()).await.unwrap();
    }
    server.reacted("1700.000100", "thinking_face").await;
}

#[tokio::test]
async fn literal_text_is_exact_even_when_blocks_are_refused() {
    const COMMAND: &str = "rm *a* _b_ && echo <!here> :x:";
    let (server, adapter) = start().await;
    for fault in [None, Some(Fault::NoBlocks)] {
        server.fail(fault);
        adapter.send(&Chat::group(CHANNEL), &Draft::plain(COMMAND), "k").await.unwrap();
    }
    let shown: Vec<_> = server.posts().into_iter().map(|post| (post.text, post.pings)).collect();
    assert_eq!(shown, [(COMMAND.into(), false), (COMMAND.into(), false)]);
}

#[tokio::test]
async fn a_preview_becomes_the_answer_or_is_posted_anew() {
    let (server, plain) = start().await;
    let chat = Chat::group(CHANNEL);
    assert!(plain.previews(&chat).is_none());
    let mut keys = server.settings(BOT);
    keys["stream"] = true.into();
    let adapter = open(keys).await;
    let previews = adapter.previews(&chat).unwrap();
    let preview = previews.show(&chat, &Draft::new(vec![Segment::text("so")]), "k").await.unwrap();
    let mut answer =
        Draft::new(vec![Segment::text(format!("@here {}", "&".repeat(MESSAGE_CHARS - 6)))]);
    answer.replaces = Some(preview.clone());
    assert_eq!(adapter.send(&chat, &answer, "k").await, Ok(Some(preview.clone())));
    let [post] = server.posts().try_into().unwrap();
    assert_eq!((post.text.replace('\n', ""), post.pings), (answer.text(), false));

    previews.retract(&chat, &preview).await.unwrap();
    assert_ne!(adapter.send(&chat, &answer, "k").await.unwrap(), Some(preview));
    assert_eq!(server.posts().len(), 1);
}
