//! Posting, editing, reacting and rate limits.

use claw_discord::stand_in::{CHANNEL, Fault, PERSON, THREAD};
use claw_protocol::{Chat, Draft, Media, MediaKind, MediaSource, Segment, adapter::SendError};
use jiff::Timestamp;

use crate::{
    connected,
    limits::{MAX_CHARS, MAX_UPLOAD},
};

#[tokio::test]
async fn a_lost_receipt_is_settled_by_nonce_or_by_history() {
    let (server, adapter, _inbox) = connected().await;
    let chat = Chat::group(CHANNEL);
    let since = Timestamp::now();
    let history = adapter.history().unwrap();
    // The second draft is as long as a message can become after escaping, so it fits only in an embed.
    for (key, draft) in
        [("k1", Draft::plain("a_b ")), ("k2", Draft::plain("*👍".repeat(MAX_CHARS / 2)))]
    {
        server.fail(Some(Fault::LostReceipt));
        assert!(matches!(adapter.send(&chat, &draft, key).await, Err(SendError::Unconfirmed(_))));
        server.fail(None);
        let id = adapter.send(&chat, &draft, key).await.unwrap().unwrap();
        assert_eq!(history.find_sent(&chat, &draft, since).await, Ok(vec![id]));
    }
    assert_eq!(server.posts().len(), 2);
    assert_eq!(history.find_sent(&chat, &Draft::plain("never"), since).await, Ok(Vec::new()));
    server.fail(Some(Fault::NoHistory));
    assert!(history.find_sent(&chat, &Draft::plain("a_b"), since).await.is_err());
}

#[tokio::test]
async fn an_empty_bucket_holds_back_only_its_own_channel() {
    let (server, adapter, _inbox) = connected().await;
    let chat = Chat::group(CHANNEL);
    let draft = Draft::plain("x");
    server.fail(Some(Fault::LastOfBucket));
    adapter.send(&chat, &draft, "k1").await.unwrap();
    assert!(matches!(adapter.send(&chat, &draft, "k2").await, Err(SendError::RateLimited { .. })));
    adapter.send(&chat.in_thread(THREAD), &draft, "k3").await.unwrap();
    assert!(server.posts().iter().map(|post| &post.channel).eq([CHANNEL, THREAD]));
}

#[tokio::test]
async fn a_quote_pings_nobody_and_is_left_out_where_it_is_not_allowed() {
    let (server, adapter, _inbox) = connected().await;
    let chat = Chat::group(CHANNEL);
    let mut draft = Draft::plain("x");
    draft.quote = Some(server.deliver(&server.message(CHANNEL, "hello")).into());
    adapter.send(&chat, &draft, "k1").await.unwrap();
    server.fail(Some(Fault::NoHistory));
    adapter.send(&chat, &draft, "k2").await.unwrap();
    let posts = server
        .posts()
        .into_iter()
        .map(|post| (post.pings, post.body["message_reference"].is_object()));
    assert!(posts.eq([(false, true), (false, false)]));
}

#[tokio::test]
async fn a_preview_becomes_the_answer_or_is_replaced_if_it_is_gone() {
    let (server, adapter, _inbox) = connected().await;
    let chat = Chat::private(PERSON);
    let previews = adapter.previews(&chat).unwrap();
    let mut answer = Draft::plain("whole");
    let id = previews.show(&chat, &Draft::plain("wh"), "k1").await.unwrap();
    answer.replaces = Some(id.clone());
    assert_eq!(adapter.send(&chat, &answer, "k1").await, Ok(Some(id.clone())));
    assert!(server.posts().iter().map(|post| &post.text).eq(["whole"]));
    previews.retract(&chat, &id).await.unwrap();
    assert_ne!(adapter.send(&chat, &answer, "k1").await.unwrap(), Some(id));
    assert!(server.posts().iter().map(|post| &post.text).eq(["whole"]));
}

#[tokio::test]
async fn links_get_no_previews_and_a_long_edit_stays_visible() {
    let (server, adapter, _inbox) = connected().await;
    let chat = Chat::group(CHANNEL);
    let id = adapter.send(&chat, &Draft::plain("https://example.com"), "k1").await.unwrap();
    assert!(!server.posts()[0].has_previews);
    // After escaping, this text needs an embed, which the flag that turns previews off would hide.
    let mut long = Draft::plain("*👍".repeat(MAX_CHARS / 2));
    long.replaces = id.clone();
    assert_eq!(adapter.send(&chat, &long, "k2").await, Ok(id));
    assert!(server.posts()[0].text.ends_with('👍'));
}

#[tokio::test]
async fn typing_and_reactions_reach_the_thread() {
    let (server, adapter, _inbox) = connected().await;
    let chat = Chat::group(CHANNEL).in_thread(THREAD);
    let id = server.deliver(&server.message(THREAD, "hello"));
    assert!(adapter.typing(&chat).await.unwrap().is_some());
    let reactions = adapter.reactions(&chat).unwrap();
    reactions.react(&chat, &id.as_str().into(), &"✅".into()).await.unwrap();
    server.called(&format!("{THREAD}/typing")).await;
    server.called(&format!("{THREAD}/messages/{id}/reactions/%E2%9C%85/@me")).await;
}

#[tokio::test]
async fn a_bad_id_or_a_huge_file_is_refused_before_any_call() {
    let (_server, adapter, _inbox) = connected().await;
    let file =
        Media::new(MediaKind::File, "big", MediaSource::Bytes(vec![0; MAX_UPLOAD + 1].into()));
    for (chat, draft, words) in [
        ("general", Draft::plain("x"), "not a Discord id"),
        (CHANNEL, Draft::new(vec![Segment::Media(file)]), "limit"),
    ] {
        let result = adapter.send(&Chat::group(chat), &draft, "k1").await;
        assert!(
            matches!(&result, Err(SendError::Refused(why)) if why.contains(words)),
            "{result:?}"
        );
    }
}
