//! Edits and joins.

use claw_protocol::{NoticeKind, Payload};
use claw_telegram::stand_in::GROUP;
use serde_json::json;

use crate::{BOT, receive, start};

#[tokio::test]
async fn each_edit_carries_the_whole_message_under_a_key_of_its_own() {
    let (server, _, inbox) = start().await;
    let message = server.message(GROUP, "Beijing");
    let original = receive(&server, &inbox, &message).await;
    server.edit(BOT, &message, "Suzhou");
    server.confirmed(BOT, server.edit(BOT, &message, "Wuxi")).await;
    let [_, first, second] = inbox.events().try_into().unwrap();
    assert!(first.key != second.key && first.key != original.key);
    for (event, text) in [(first, "Suzhou"), (second, "Wuxi")] {
        let Payload::Edit(edited) = &event.payload else { panic!("{event:?}") };
        assert_eq!(edited.text(), text);
        assert_eq!(&edited.id, original.message_id());
        assert_eq!((&event.address, &event.sender), (&original.address, &original.sender));
    }
}

#[tokio::test]
async fn a_moving_location_and_an_unedited_message_are_no_edits() {
    let (server, _, inbox) = start().await;
    let location = json!({ "latitude": 1.0, "longitude": 2.0, "live_period": 900 });
    for content in [json!({ "location": location, "edit_date": 1 }), json!({ "text": "same" })] {
        let update = server.deliver(BOT, "edited_message", &server.message_with(GROUP, &content));
        server.confirmed(BOT, update).await;
    }
    assert_eq!(inbox.events(), []);
    assert_eq!(inbox.bad_inputs(), []);
}

#[tokio::test]
async fn each_newcomer_but_the_bot_is_a_join() {
    let (server, _, inbox) = start().await;
    let members = [7, BOT, 8].map(|id| json!({ "id": id, "first_name": "New" }));
    receive(&server, &inbox, &server.message_with(GROUP, &json!({ "new_chat_members": members })))
        .await;
    let [first, second] = inbox.events().try_into().unwrap();
    assert_eq!([first.sender.id.as_str(), second.sender.id.as_str()], ["7", "8"]);
    assert_eq!(first.notice().unwrap().kind, NoticeKind::Join);
    assert_ne!(first.key, second.key);
}
