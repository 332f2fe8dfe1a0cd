//! Deletions, edits and joins.

use claw_protocol::{NoticeKind, Payload, Withdrawal};
use claw_slack::stand_in::{BOT, CHANNEL, DIRECT, PERSON, StandIn};
use claw_testkit::Recorder;
use serde_json::{Value, json};

use crate::start;

async fn deliver_all(server: &StandIn, events: &[&Value]) {
    for event in events {
        server.acknowledged(&server.deliver(BOT, event).await).await;
    }
}

#[tokio::test]
async fn edits_and_a_deletion_follow_their_message() {
    for (channel, thread) in [(DIRECT, None), (CHANNEL, Some("1700.000100"))] {
        let (server, adapter) = start().await;
        let inbox = Recorder::run(adapter);
        let message = server.write(channel, thread, "Beijing");
        let first = server.edit(&message, "Suzhou");
        let second = server.edit(&message, "Wuxi");
        let deletion = server.change(&message, None);
        deliver_all(&server, &[&message, &first, &second, &first, &deletion]).await;

        let [original, first, second, repeat, deletion] = inbox.events().try_into().unwrap();
        let Payload::Edit(edited) = &second.payload else { panic!("{second:?}") };
        assert_eq!(edited.text(), "Wuxi");
        assert_eq!(second.sender, original.sender);
        assert_eq!(first, repeat);
        assert_ne!(first.key, second.key);
        assert_eq!(deletion.payload, Payload::from(Withdrawal::new(edited.id.clone())));
        for event in [first, deletion] {
            assert_eq!(
                (&event.address, event.message_id()),
                (&original.address, original.message_id())
            );
            assert_ne!(event.key, original.key);
        }
        assert_eq!(inbox.bad_inputs(), []);
    }
}

#[tokio::test]
async fn a_tombstone_is_a_withdrawal_and_other_changes_are_no_edits() {
    let (server, adapter) = start().await;
    let inbox = Recorder::run(adapter);
    let mut message = server.write(CHANNEL, None, "https://example.com");
    message["edited"] = json!({ "user": PERSON, "ts": "1700.000000" });
    for (key, value) in [
        ("attachments", json!([{ "title": "Example" }])),
        ("reply_count", json!(1)),
        ("pinned_to", json!([CHANNEL])),
        ("subtype", json!("tombstone")),
    ] {
        let mut changed = message.clone();
        changed[key] = value;
        deliver_all(&server, &[&server.change(&message, Some(changed))]).await;
    }
    message["user"] = BOT.into();
    deliver_all(&server, &[&server.edit(&message, "the bot's own")]).await;
    let [event] = inbox.events().try_into().unwrap();
    assert_eq!(event.payload, Payload::from(Withdrawal::new(message["ts"].as_str().unwrap())));
    assert_eq!(inbox.bad_inputs(), []);
}

#[tokio::test]
async fn a_newcomer_other_than_the_bot_is_a_join() {
    let (server, adapter) = start().await;
    let inbox = Recorder::run(adapter);
    for user in [BOT, PERSON] {
        let mut message = server.write(CHANNEL, None, "has joined the channel");
        message["subtype"] = "channel_join".into();
        message["user"] = user.into();
        deliver_all(&server, &[&message]).await;
    }
    let [event] = inbox.events().try_into().unwrap();
    assert_eq!(event.notice().unwrap().kind, NoticeKind::Join);
    assert_eq!(event.sender.name, "Tester");
}
