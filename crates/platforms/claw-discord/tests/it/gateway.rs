//! Sessions, resuming, close codes and catching up.

use claw_adapter::MAX_WAITING;
use claw_discord::stand_in::{CHANNEL, Fault, GUILD, PERSON, PRIVATE, StandIn, THREAD};
use claw_protocol::{
    Chat, Event,
    adapter::{LastSeen, Link, Refused},
};
use claw_testkit::Recorder;
use serde_json::{Value, json};

use crate::{BOT, connected, limits::IDENTIFY_INTERVAL, open};

async fn wait_for_message(inbox: &Recorder, id: &str) -> Event {
    inbox.event(|event| event.message_id().as_str() == id).await
}

async fn wait_until_down(inbox: &Recorder, reason: &str) {
    inbox.link(|link| matches!(link, Link::Down(why) if why.contains(reason))).await;
}

#[tokio::test]
async fn a_resume_starts_after_the_last_event_that_was_stored() {
    let (server, _, inbox) = connected().await;
    wait_for_message(&inbox, &server.deliver(&server.message(PRIVATE, "stored"))).await;
    inbox.refuse(Some(Refused::Store));
    let lost = server.deliver(&server.message(PRIVATE, "lost"));
    wait_for_message(&inbox, &lost).await;
    server.close(BOT, None);
    wait_until_down(&inbox, "ended").await;
    // The adapter waits a while for the store before it resumes.
    for _ in 0..2 {
        tokio::time::pause();
        tokio::time::advance(std::time::Duration::from_secs(10)).await;
        tokio::time::resume();
        tokio::task::yield_now().await;
    }
    let resume = server.greetings(BOT, 2).await.remove(1);
    assert_eq!(resume["op"], 6);
    assert_eq!(resume["d"]["seq"], 2);
}

#[tokio::test]
async fn a_flood_is_cut_off_and_replayed() {
    let (server, _, inbox) = connected().await;
    inbox.hold_acks(true);
    let count = MAX_WAITING + 10;
    (0..count).for_each(|_| server.dispatch("MESSAGE_CREATE", &server.message(PRIVATE, "x")));
    let last = server.deliver(&server.message(PRIVATE, "last"));
    wait_until_down(&inbox, "waiting to be stored").await;
    inbox.hold_acks(false);
    wait_for_message(&inbox, &last).await;
    let ids: std::collections::HashSet<_> =
        inbox.events().iter().map(|event| event.message_id().clone()).collect();
    assert_eq!(ids.len(), count + 1);
}

#[tokio::test]
async fn a_restart_resumes_the_saved_session() {
    let (server, _, inbox) = connected().await;
    wait_for_message(&inbox, &server.deliver(&server.message(PRIVATE, "before"))).await;
    let saved = inbox.saved();
    inbox.stop().await;
    let missed = server.deliver(&server.message(PRIVATE, "meanwhile"));
    let inbox = Recorder::resume(open(server.settings(BOT)).await, Vec::new(), saved);
    wait_for_message(&inbox, &missed).await;
    assert_eq!(server.greetings(BOT, 2).await[1]["op"], 6);
}

#[tokio::test]
async fn a_new_session_first_fetches_what_was_missed() {
    let server = StandIn::start(&[BOT]).await.unwrap();
    let say = |text: &str| server.deliver(&server.message(THREAD, text));
    let chat = Chat::group(CHANNEL).in_thread(THREAD);
    let last = LastSeen::new(chat.clone(), say("seen"), jiff::Timestamp::now());
    let mut ids: Vec<_> = (0..150).map(|_| say("missed")).collect();
    let inbox = Recorder::resume(open(server.settings(BOT)).await, vec![last], Value::Null);
    wait_for_message(&inbox, &ids[149]).await;
    ids.push(say("live"));
    wait_for_message(&inbox, &ids[150]).await;
    assert!(inbox.events().iter().map(|event| event.message_id().as_str()).eq(&ids));
    assert!(inbox.events().iter().all(|event| event.address.chat == chat));
}

#[tokio::test]
async fn an_ended_session_is_replaced_after_the_identify_interval() {
    let (server, _, inbox) = connected().await;
    server.end_session(BOT);
    wait_until_down(&inbox, "between two Discord sessions").await;
    tokio::time::pause();
    tokio::time::advance(IDENTIFY_INTERVAL).await;
    tokio::time::resume();
    assert_eq!(server.greetings(BOT, 2).await[1]["op"], 2);
}

#[tokio::test]
async fn trouble_says_what_to_do() {
    for (fault, reason) in [
        (Fault::NoContentIntent, "Message Content Intent"),
        (Fault::FewSessions, "crash loop"),
        (Fault::Deaf, "heartbeats"),
    ] {
        let server = StandIn::start(&[BOT]).await.unwrap();
        server.fail(Some(fault));
        wait_until_down(&Recorder::run(open(server.settings(BOT)).await), reason).await;
        assert_eq!(server.greetings(BOT, 0).await.len(), usize::from(fault == Fault::Deaf));
    }
}

#[tokio::test]
async fn close_codes_decide_what_follows() {
    for (code, reason) in
        [(4004, "token"), (4011, "one shard"), (4009, "between two Discord sessions")]
    {
        let (server, _, inbox) = connected().await;
        server.close(BOT, Some(code));
        wait_until_down(&inbox, reason).await;
    }
    let (server, _, _inbox) = connected().await;
    server.close(BOT, Some(1000));
    assert_eq!(server.greetings(BOT, 2).await[1]["op"], 6);
}

#[tokio::test]
async fn only_other_peoples_words_and_reactions_become_events() {
    let (server, _, inbox) = connected().await;
    let mut pin = server.message(CHANNEL, "");
    let mut own = server.message(CHANNEL, "mine");
    pin["type"] = 6.into();
    own["author"]["id"] = BOT.into();
    server.deliver(&pin);
    let id = server.deliver(&own);
    for (name, user) in [("ADD", BOT), ("ADD", PERSON), ("REMOVE", PERSON)] {
        let reaction = json!({ "user_id": user, "channel_id": CHANNEL, "guild_id": GUILD, "message_id": id, "emoji": { "id": null, "name": "✅" } });
        server.dispatch(&format!("MESSAGE_REACTION_{name}"), &reaction);
    }
    let removed =
        inbox.event(|event| event.reaction().is_some_and(|reaction| reaction.removed)).await;
    let events = inbox.events();
    assert_eq!(events.len(), 2);
    assert_eq!(events[0].sender.id.as_str(), PERSON);
    assert_ne!(events[0].key, removed.key);
}
