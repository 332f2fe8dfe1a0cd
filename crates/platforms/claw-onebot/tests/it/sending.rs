//! Sending, and what is reported when a send fails or is not confirmed.

use claw_onebot::stand_in::{Fate, at, reply, text};
use claw_protocol::{
    Chat, Draft, Media, MediaKind, MediaSource, MessageId, Segment,
    adapter::{CallError, SendError},
};
use jiff::Timestamp;
use serde_json::json;

use crate::{
    harness::*,
    limits::{MAX_ATTACHMENT_BYTES, MAX_PENDING_CALLS, SEND_TIMEOUT},
};

fn group() -> Chat {
    Chat::group("300001")
}

fn media(kind: MediaKind, name: &str, bytes: &[u8]) -> Segment {
    Segment::Media(Media::new(kind, name, MediaSource::Bytes(bytes.into())))
}

async fn send(bot: &Running, draft: &Draft) -> Result<Option<MessageId>, SendError> {
    bot.adapter.send(&group(), draft, "").await
}

async fn count_in_history(bot: &Running, draft: &Draft) -> Result<usize, CallError> {
    let since = Timestamp::now() - jiff::SignedDuration::from_secs(60);
    bot.adapter.history().unwrap().find_sent(&group(), draft, since).await.map(|found| found.len())
}

#[tokio::test]
async fn a_message_goes_as_an_array_in_which_text_stays_text() {
    let (bot, qq) = connected().await;
    let mut draft = Draft::new(vec![
        Segment::mention("200001"),
        Segment::text("[CQ:at,qq=all]"),
        Segment::mention("all"),
        Segment::MentionAll,
    ]);
    draft.quote = Some("-7".into());
    let id = send(&bot, &draft).await.unwrap();
    bot.adapter.send(&Chat::private("200001"), &draft, "").await.unwrap();
    let sent = qq.sent(2).await;
    assert_eq!(id, Some(sent[0].id.to_string().into()));
    assert_eq!(
        sent[0].segments,
        [reply(-7), at(ALICE), text(" [CQ:at,qq=all]"), text("@all"), text("@all")]
    );
    assert!(!sent[1].group);
    assert_eq!(&*sent[1].text, "@200001[CQ:at,qq=all]@all@all");
}

#[tokio::test]
async fn images_and_files_go_as_bytes_or_public_urls() {
    let (bot, qq) = connected().await;
    let mut segments = bot.adapter.compose(
        "[CQ:image,file=http://example.com/a][CQ:image,file=http://inner.example.com/b]",
        &|_| None,
    );
    segments.push(media(MediaKind::Image, "c.png", b"123"));
    let images = Draft::new(segments);
    let file = Draft::new(vec![media(MediaKind::File, "../d.txt", b"123")]);
    send(&bot, &images).await.unwrap();
    assert_eq!(send(&bot, &file).await, Ok(None));
    let sent = qq.sent(2).await;
    assert_eq!(sent[0].values("image", "file"), ["http://example.com/a", "base64://MTIz"]);
    assert_eq!(sent[0].text, "http://inner.example.com/b");
    assert_eq!(sent[1].values("file", "name"), ["d.txt"]);
    assert_eq!(count_in_history(&bot, &images).await, Ok(1));
    assert_eq!(count_in_history(&bot, &file).await, Ok(1));

    let huge = Draft::new(vec![media(MediaKind::File, "e", &vec![0; MAX_ATTACHMENT_BYTES + 1])]);
    assert!(
        matches!(send(&bot, &huge).await, Err(SendError::Refused(why)) if why.contains("32 MiB"))
    );
}

#[tokio::test]
async fn a_time_out_is_unconfirmed_and_history_tells_whether_it_was_posted() {
    let (bot, qq) = connected().await;
    let draft = Draft::plain("done");
    assert_eq!(
        count_in_history(&bot, &draft).await,
        Ok(0),
        "an empty history is an error on the wire"
    );
    qq.unheard(
        json!({ "group_id": GROUP, "user_id": BOT, "message": "done", "time": 1_700_000_000 }),
    );
    qq.group(GROUP, ALICE, "done");
    qq.next_sends([Fate::Refused, Fate::BlockedAndTimedOut, Fate::PostedButTimedOut]);
    assert!(matches!(send(&bot, &draft).await, Err(SendError::Refused(_))));
    for posted in [0, 1] {
        assert!(matches!(send(&bot, &draft).await, Err(SendError::Unconfirmed(_))));
        for _ in 0..30 {
            qq.group(GROUP, BOB, "chatter");
        }
        assert_eq!(count_in_history(&bot, &draft).await, Ok(posted));
    }
    assert_eq!(count_in_history(&bot, &Draft::plain("other")).await, Ok(0));
    assert_eq!(qq.sent(0).await.len(), 1);
}

#[tokio::test]
async fn history_that_cannot_tell_is_an_error() {
    let (bot, qq) = connected().await;
    for _ in 0..600 {
        qq.unheard(json!({ "group_id": GROUP, "user_id": BOB, "message": "chatter" }));
    }
    assert!(count_in_history(&bot, &Draft::plain("done")).await.is_err());
    for retcode in [1200, 1404] {
        qq.answer("get_group_msg_history", Err(retcode));
        assert!(count_in_history(&bot, &Draft::plain("done")).await.is_err());
    }
}

#[tokio::test]
async fn a_receipt_that_never_comes_is_unconfirmed() {
    let (bot, qq) = connected().await;
    let draft = Draft::plain("done");
    qq.next_sends([Fate::ReceiptWithheld; 2]);
    let wait = async {
        qq.sent(1).await;
        tokio::time::pause();
        tokio::time::advance(SEND_TIMEOUT).await;
        tokio::time::resume();
    };
    let hang_up = async {
        qq.sent(2).await;
        qq.hang_up().await;
    };
    let (timed_out, ()) = tokio::join!(send(&bot, &draft), wait);
    assert!(matches!(timed_out, Err(SendError::Unconfirmed(why)) if why.contains("30 s")));
    let (lost, ()) = tokio::join!(send(&bot, &draft), hang_up);
    assert!(matches!(lost, Err(SendError::Unconfirmed(why)) if why.contains("lost")));
    assert_eq!(send(&bot, &draft).await, Err(SendError::NotConnected));
}

#[tokio::test]
async fn one_call_too_many_is_told_to_wait() {
    let (bot, qq) = connected().await;
    qq.next_sends([Fate::ReceiptWithheld; MAX_PENDING_CALLS]);
    for _ in 0..MAX_PENDING_CALLS {
        let adapter = bot.adapter.clone();
        tokio::spawn(async move { adapter.send(&group(), &Draft::plain("a"), "").await });
    }
    with_timeout(qq.sent(MAX_PENDING_CALLS)).await;
    assert!(matches!(send(&bot, &Draft::plain("b")).await, Err(SendError::RateLimited { .. })));
}
