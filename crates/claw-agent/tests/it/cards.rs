//! What a question shows once it has ended, and what someone is told whose press does not count.

use claw_protocol::{Chat, MessageId, Reaction};
use claw_testkit::Stage;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::secs;

/// Has the agent ask in the group `g`, with the further arguments `extra`.
async fn asked(extra: Value) -> (Stage, MessageId) {
    let stage = Stage::start(|_| ()).await;
    stage.platform.set_cards(true);
    let options = json!([{"emoji": "🚀", "value": "ship"}, {"emoji": "🐢", "value": "wait"}]);
    let mut arguments = json!({"question": "Deploy?", "options": options});
    arguments.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    stage.model.call_on("ask us", "ask", arguments);
    stage.outcome(stage.group("g", "mei", "@bot ask us").await).await;
    let question = stage.platform.said("Deploy?").await.id;
    (stage, question)
}

/// Presses a button as some platforms report it, without a name.
async fn press(stage: &Stage, user: &str, question: &MessageId, emoji: &str) {
    let reaction = Reaction::new(question.clone(), emoji).with_is_press(true);
    let mut event = stage.platform.event(Chat::group("g"), user, reaction);
    event.key = stage.platform.message(Vec::new()).id.to_string();
    event.sender.name.clear();
    stage.platform.deliver(event).await.unwrap();
    stage.engine.drain().await;
}

fn notices(stage: &Stage) -> Vec<String> {
    stage.platform.texts().into_iter().filter(|text| text.contains("did nothing")).collect()
}

#[tokio::test(start_paused = true)]
async fn a_card_shows_who_decided_and_each_refused_presser_is_told_once() {
    let (stage, question) = asked(json!({"who": "admins"})).await;
    for (user, emoji) in [("mei", "🚀"), ("mei", "🚀"), ("admin", "🐢"), ("admin", "🐢")] {
        press(&stage, user, &question, emoji).await;
    }
    assert_eq!(stage.platform.closed(), [(question.clone(), "name of admin chose 🐢".into())]);
    assert!(matches!(&notices(&stage)[..], [only] if only.starts_with("Only an admin")));
    press(&stage, "admin", &question, "🚀").await;
    assert!(notices(&stage)[1].contains("has ended"));
}

#[tokio::test(start_paused = true)]
async fn a_card_is_closed_after_an_outage_and_a_crash() {
    let (mut stage, question) = asked(json!({})).await;
    stage.platform.set_connected(false);
    sleep(secs(310)).await;
    stage.crash(secs(1)).await;
    assert_eq!(stage.platform.closed(), []);
    stage.platform.set_connected(true);
    sleep(secs(120)).await;
    assert_eq!(stage.platform.closed(), [(question.clone(), "No answer came in time.".into())]);
    assert!(crate::steps_of(&stage, &question).await.contains("does not show its result"));
}

#[tokio::test(start_paused = true)]
async fn only_a_poll_that_says_so_names_its_voters() {
    for (mode, is_named) in [("poll", false), ("named_poll", true)] {
        let (stage, question) = asked(json!({"mode": mode})).await;
        assert_eq!(stage.platform.texts()[0].contains("names the voters"), is_named);
        press(&stage, "lin", &question, "🚀").await;
        sleep(secs(301)).await;
        let result = stage.model.last().newest();
        assert!(result.contains("ship=1 wait=0"), "{result}");
        assert_eq!(
            result.ends_with("\"name of lin\" (lin) voted for \"ship\"."),
            is_named,
            "{result}"
        );
        assert_eq!(stage.platform.closed()[0].1, "The poll has ended: 🚀 1  🐢 0");
    }
}
