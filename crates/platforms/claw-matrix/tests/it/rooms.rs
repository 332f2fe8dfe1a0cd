//! What is particular to Matrix: syncs with gaps, invitations, kinds of room, threads and relations.

use std::sync::Arc;

use claw_matrix::{
    Matrix,
    stand_in::{BOT, StandIn},
};
use claw_protocol::{
    Chat, Draft, Event, Media, MediaKind, MediaSource, NoticeKind, Payload, Segment,
    adapter::{Adapter, Link, SendError},
};
use claw_testkit::{Recorder, conformance::open, odd_fields};
use serde_json::json;

use crate::MEI;

const BO: &str = "@bo:example.com";

/// A running adapter whose bot is in one room with a name, where something was said before it started.
struct Fixture {
    home: StandIn,
    room: String,
    adapter: Arc<dyn Adapter>,
    inbox: Recorder,
}

impl Fixture {
    async fn start() -> Self {
        let home = StandIn::start().await.unwrap();
        let room = home.room(Some("Team"), &[MEI, BOT]);
        home.say(&room, MEI, "long ago");
        let mut settings = home.settings();
        settings["stream"] = true.into();
        let adapter = open(Matrix::default(), settings).await;
        let inbox = Recorder::run(Arc::clone(&adapter));
        inbox.link(|link| *link == Link::Up).await;
        Self { home, room, adapter, inbox }
    }

    async fn heard(&self, id: &str) -> Event {
        self.inbox.event(|event| event.key == id || event.message_id().as_str() == id).await
    }
}

fn texts(inbox: &Recorder) -> Vec<String> {
    inbox.events().iter().filter_map(|event| Some(event.message()?.text())).collect()
}

#[tokio::test]
async fn all_that_was_written_during_a_crash_arrives_in_order_and_nothing_from_before_the_first_start()
 {
    let run = Fixture::start().await;
    run.inbox.hold_acks(true);
    run.heard(&run.home.say(&run.room, MEI, "0")).await;
    let ids: Vec<_> =
        (1..350).map(|number| run.home.say(&run.room, MEI, &number.to_string())).collect();
    let inbox = run.inbox.crash(open(Matrix::default(), run.home.settings()).await).await;
    run.home.past(ids.last().unwrap()).await;
    assert_eq!(texts(&inbox), (0..350).map(|number| number.to_string()).collect::<Vec<_>>());
}

#[tokio::test]
async fn an_invitation_from_its_own_server_is_accepted_with_what_followed_it_and_another_is_reported()
 {
    let run = Fixture::start().await;
    let stranger = "@eve:example.org";
    run.home.set_membership(&run.home.room(None, &[stranger]), stranger, BOT, "invite");
    let reported = run.inbox.event(|event| event.notice().is_some()).await;
    assert_eq!(
        (reported.notice().unwrap().kind, reported.sender.id.as_str()),
        (NoticeKind::Invitation, stranger)
    );

    let room = run.home.room(None, &[MEI]);
    run.home.say(&room, MEI, "before");
    run.home.set_membership(&room, MEI, BOT, "invite");
    let event = run.heard(&run.home.say(&room, MEI, "at once")).await;
    assert_eq!(event.address.chat, Chat::private(room.as_str()));
    assert_eq!(texts(&run.inbox), ["at once"]);
}

#[tokio::test]
async fn a_room_stops_being_private_once_a_third_is_invited() {
    let run = Fixture::start().await;
    let draft = Draft::plain("only for you");
    for key in ["k1", "k2"] {
        run.adapter.send(&Chat::private(MEI), &draft, key).await.unwrap();
    }
    let sent = run.home.sent("m.room.message");
    let room = sent[0]["room_id"].as_str().unwrap();
    assert!(room != run.room && sent[1]["room_id"] == room);

    run.home.set_membership(room, MEI, MEI, "join");
    assert!(run.heard(&run.home.say(room, MEI, "one")).await.address.chat.is_private());
    run.home.set_membership(room, MEI, BO, "invite");
    assert!(!run.heard(&run.home.say(room, MEI, "two")).await.address.chat.is_private());
    let refused = run.adapter.send(&Chat::private(room), &draft, "k3").await;
    assert!(matches!(refused, Err(SendError::Refused(why)) if why.contains("no longer private")));
}

#[tokio::test]
async fn an_answer_stays_in_its_thread_and_its_preview_is_edited() {
    let run = Fixture::start().await;
    let relation = json!({ "rel_type": "m.thread", "event_id": "$root", "is_falling_back": true, "m.in_reply_to": { "event_id": "$last" } });
    let content = json!({ "msgtype": "m.text", "body": "hi", "m.relates_to": relation });
    let event = run.heard(&run.home.send(&run.room, MEI, "m.room.message", content)).await;
    let chat = &event.address.chat;
    assert_eq!(
        (chat, &event.message().unwrap().quote),
        (&Chat::group(run.room.as_str()).in_thread("$root"), &None)
    );

    let preview =
        run.adapter.previews(chat).unwrap().show(chat, &Draft::plain("Gr"), "k").await.unwrap();
    let whole = Draft::new(vec![Segment::text("Green.")]).with_replaces(preview.clone());
    for _ in 0..2 {
        assert_eq!(run.adapter.send(chat, &whole, "k").await, Ok(Some(preview.clone())));
        run.adapter.reactions(chat).unwrap().react(chat, &preview, &"✅".into()).await.unwrap();
    }
    let [first, edit] = &run.home.sent("m.room.message")[..] else { panic!() };
    assert_eq!(first["content"]["m.relates_to"]["event_id"], "$root");
    assert_eq!(edit["content"]["m.new_content"]["body"], "Green.");
}

#[tokio::test]
async fn edits_redactions_joins_and_encrypted_messages_are_told_apart() {
    let run = Fixture::start().await;
    let send = async |kind, content| run.heard(&run.home.send(&run.room, MEI, kind, content)).await;
    let id = send("m.room.message", json!({ "msgtype": "m.text", "body": "tae" }))
        .await
        .message_id()
        .clone();
    let relation = json!({ "rel_type": "m.replace", "event_id": id });
    let edit = send(
        "m.room.message",
        json!({ "body": "* tea", "m.new_content": { "body": "tea" }, "m.relates_to": relation }),
    )
    .await;
    assert!(
        matches!(&edit.payload, Payload::Edit(message) if message.id == id && message.text() == "tea")
    );

    let reaction = send(
        "m.reaction",
        json!({ "m.relates_to": { "rel_type": "m.annotation", "event_id": id, "key": "👍" } }),
    )
    .await;
    run.home.redact(&run.room, MEI, &reaction.key);
    let removed = run.inbox.event(|event| event.reaction().is_some_and(|it| it.removed)).await;
    assert_eq!((removed.message_id(), removed.reaction().unwrap().emoji.as_str()), (&id, "👍"));
    run.home.redact(&run.room, MEI, id.as_str());
    assert_eq!(
        *run.inbox
            .event(|event| matches!(event.payload, Payload::Withdrawal(_)))
            .await
            .message_id(),
        id
    );

    // The second is a change of name.
    run.home.set_membership(&run.room, BO, BO, "join");
    run.home.set_membership(&run.room, BO, BO, "join");
    send("m.room.encrypted", json!({ "ciphertext": "AwgA" })).await;
    let notices: Vec<_> =
        run.inbox.events().iter().filter_map(|event| Some(event.notice()?.kind)).collect();
    assert_eq!(notices, [NoticeKind::Join, NoticeKind::Encrypted]);
}

#[tokio::test]
async fn an_odd_field_costs_no_other_and_an_odd_address_is_not_fetched() {
    let run = Fixture::start().await;
    let content = json!({
        "msgtype": "m.text",
        "body": "kept words",
        "formatted_body": "<a href=\"https://matrix.to/#/@bo:example.com\">Bo</a>",
        "m.mentions": { "user_ids": [BO], "room": false },
        "m.relates_to": { "rel_type": "m.thread", "event_id": "$root", "m.in_reply_to": { "event_id": "$last" } },
    });
    for odd in odd_fields(&content, 1).into_iter().filter(|odd| !odd.touches(&["/body"])) {
        let event =
            run.heard(&run.home.send(&run.room, MEI, "m.room.message", odd.payload.clone())).await;
        assert!(event.message().unwrap().text().contains("kept words"), "{}", odd.payload);
    }
    for url in [
        "mxc://../config",
        "mxc://example.com/..",
        "mxc://example.com/a/b",
        "https://example.com/a",
    ] {
        let media = Media::new(MediaKind::File, "a", MediaSource::Handle(url.into()));
        let error =
            run.adapter.download(&Chat::group(run.room.as_str()), &media, 9).await.unwrap_err();
        assert!(error.to_string().contains("mxc://"), "{url}: {error}");
    }
}
