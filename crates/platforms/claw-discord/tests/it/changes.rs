//! Deletions, edits and joins.

use claw_discord::stand_in::{CHANNEL, PERSON, PRIVATE, StandIn, THREAD};
use claw_protocol::{Chat, Event, NoticeKind, Payload, Withdrawal};
use claw_testkit::Recorder;
use serde_json::json;

use crate::{BOT, connected};

/// Returns the events so far, once all that was dispatched has been read.
async fn events(server: &StandIn, inbox: &Recorder) -> Vec<Event> {
    let last = server.deliver(&server.message(CHANNEL, "last"));
    inbox.event(|event| event.message_id().as_str() == last).await;
    assert_eq!(inbox.bad_inputs(), []);
    inbox.events().into_iter().filter(|event| event.message_id().as_str() != last).collect()
}

#[tokio::test]
async fn edits_and_a_deletion_follow_their_message() {
    for channel in [PRIVATE, CHANNEL, THREAD] {
        let (server, _, inbox) = connected().await;
        let message = server.message(channel, "Beijing");
        let id = server.deliver(&message);
        server.edit(&message, "Suzhou");
        server.edit(&message, "Wuxi");
        server.delete(channel, &[&id]);

        let [original, first, second, deletion] = events(&server, &inbox).await.try_into().unwrap();
        let Payload::Edit(edited) = &second.payload else { panic!("{second:?}") };
        assert_eq!(edited.text(), "Wuxi");
        assert_eq!(second.sender, original.sender);
        assert_ne!(first.key, second.key);
        assert_eq!(deletion.payload, Payload::from(Withdrawal::new(id)));
        for event in [first, deletion] {
            assert_eq!(
                (&event.address, event.message_id()),
                (&original.address, original.message_id())
            );
            assert_ne!(event.key, original.key);
        }
    }
}

#[tokio::test]
async fn a_deletion_finds_a_chat_that_has_not_been_seen() {
    let (server, _, inbox) = connected().await;
    server.delete(PRIVATE, &["1"]);
    server.delete("404", &["2"]);
    server.delete(THREAD, &["3", "4"]);
    let thread = Chat::group(CHANNEL).in_thread(THREAD);
    let chats: Vec<_> =
        events(&server, &inbox).await.into_iter().map(|event| event.address.chat).collect();
    assert_eq!(chats, [Chat::private(PERSON), Chat::group("404"), thread.clone(), thread]);
}

#[tokio::test]
async fn other_updates_are_no_new_edits() {
    let (server, _, inbox) = connected().await;
    let mut message = server.message(PRIVATE, "https://example.com");
    server.dispatch("MESSAGE_UPDATE", &message);
    server.dispatch(
        "MESSAGE_UPDATE",
        &json!({ "id": message["id"], "channel_id": PRIVATE, "embeds": [] }),
    );
    let mut pinned = server.edit(&message, "edited");
    pinned["pinned"] = true.into();
    server.dispatch("MESSAGE_UPDATE", &pinned);
    message["author"]["id"] = BOT.into();
    server.edit(&message, "the bot's own");
    let [edit, repeat] = events(&server, &inbox).await.try_into().unwrap();
    assert_eq!(edit, repeat);
}

#[tokio::test]
async fn a_newcomer_other_than_the_bot_is_a_join() {
    let (server, _, inbox) = connected().await;
    for user in [BOT, PERSON] {
        let mut message = server.message(CHANNEL, "");
        message["type"] = 7.into();
        message["author"]["id"] = user.into();
        server.deliver(&message);
    }
    let [event] = events(&server, &inbox).await.try_into().unwrap();
    assert_eq!(event.notice().unwrap().kind, NoticeKind::Join);
    assert_eq!(event.sender.id.as_str(), PERSON);
}
