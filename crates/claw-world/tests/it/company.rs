//! What passes between the agent's own life and its chats, and what does not.

use claw_testkit::{Asked, Reply};
use claw_world::BeatOutcome;
use serde_json::json;

use crate::{Fixture, advance, is_settling};

const ENTRY: &str = "今天在码头等了很久，其实我有点想他了。";

fn is_beat(asked: &Asked) -> bool {
    asked.tools.iter().any(|tool| tool == "wait")
}

fn beats(fixture: &Fixture) -> Vec<Asked> {
    fixture.stage.model.requests().into_iter().filter(is_beat).collect()
}

/// Has each beat open with the reply of `first`. All else is answered with `ok`.
fn script(fixture: &Fixture, first: impl Fn(&Asked) -> Reply + Send + Sync + 'static) {
    fixture.stage.model.script(move |asked| match asked {
        _ if is_settling(asked) => {
            Reply::call("change_world", json!({"outcome": "It went well.", "changes": []}))
        }
        _ if is_beat(asked) && !asked.follows_tool() => first(asked),
        _ if is_beat(asked) => "NO_REPLY".into(),
        _ => "ok".into(),
    });
}

/// Returns the request for a message in the group.
async fn ask_in_group(fixture: &Fixture, text: &str) -> String {
    let stage = &fixture.stage;
    stage.outcome(stage.group("g", "bo", &format!("@bot {text}")).await).await;
    stage
        .model
        .requests()
        .into_iter()
        .rfind(|asked| !is_beat(asked) && !is_settling(asked))
        .unwrap()
        .text()
}

#[tokio::test(start_paused = true)]
async fn a_chat_is_told_of_the_whole_of_today_and_yesterday() {
    let mut fixture = Fixture::new().await;
    fixture.settings.beat_s = 300;
    script(&fixture, |asked| {
        let input = asked.newest();
        let time = input.split_once("It is ").unwrap().1.split_at(20).0;
        Reply::call("act", json!({"action": format!("chore of {time}"), "seconds": 60}))
    });
    fixture.start_world().await;
    advance(26 * 3600 + 60).await;
    fixture.crash(1).await;
    advance(1).await;
    let asked = ask_in_group(&fixture, "hm").await;
    let day = asked.lines().find(|line| line.starts_with("[your own day]")).unwrap();
    for words in [
        "did on 2027-01-04 Mon: 10:01 chore of 2027-01-04 Mon 10:00",
        "chore of 2027-01-04 Mon 11:55",
        "did on 2027-01-05 Tue: 10:01",
        "chore of 2027-01-05 Tue 11:50",
    ] {
        assert!(day.contains(words), "{words} in {day}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_diary_reaches_a_chat_only_if_the_operator_allows_it() {
    for is_shared in [false, true] {
        let mut fixture = Fixture::new().await;
        fixture.settings.share_diary = is_shared;
        script(&fixture, |_| {
            Reply::call("note", json!({"action": "write", "text": ENTRY, "gist": "the pier"}))
                .and_call("message", json!({"to": "test:default:group:g", "text": "我写了：今天在码头 等了很久, 其实我有点想"}))
                .and_call("remember", json!({"text": ENTRY}))
        });
        fixture.start_world().await;
        advance(5).await;
        let asked = ask_in_group(&fixture, "你在码头等了很久吗？").await;
        assert!(asked.contains("wrote in the diary about the pier"), "{asked}");
        assert_eq!(asked.contains("有点想"), is_shared, "{asked}");
        assert_eq!(fixture.stage.platform.texts().concat().contains("有点想"), is_shared);
        advance(30).await;
        assert!(beats(&fixture).last().unwrap().text().contains(ENTRY));
    }
}

/// Has the agent ask how Mei is, and Mei answer. It returns the first request of each beat.
async fn ask_and_be_answered(fixture: &mut Fixture) -> Vec<String> {
    script(fixture, |asked| match asked.text() {
        text if text.contains("the flu") => {
            Reply::call("act", json!({"action": "buy medicine for the flu", "seconds": 1}))
                .and_call("remember", json!({"text": "Mei has the flu"}))
                .and_call(
                    "message",
                    json!({"to": "test:default:group:g", "text": "Mei has the flu"}),
                )
                .and_call("message", json!({"text": "Rest off the flu"}))
        }
        text if text.contains("How are you?") => "NO_REPLY".into(),
        _ => Reply::call(
            "message",
            json!({"to": "test:default:private:mei", "text": "How are you?"}),
        ),
    });
    fixture.start_world().await;
    advance(40).await;
    fixture.stage.private("mei", "I have the flu").await;
    fixture.stage.group("g", "bo", "nice weather").await;
    advance(120).await;
    beats(fixture).iter().filter(|asked| !asked.follows_tool()).map(Asked::text).collect()
}

#[tokio::test(start_paused = true)]
async fn a_beat_knows_that_it_was_answered_but_not_in_which_private_words() {
    let mut fixture = Fixture::new().await;
    let beats = ask_and_be_answered(&mut fixture).await;
    assert_eq!(fixture.stage.platform.texts(), ["How are you?", "ok"]);
    let last = beats.last().unwrap();
    for words in
        [r#"you: "How are you?""#, r#""name of mei" wrote something"#, r#": "nice weather""#]
    {
        assert!(last.contains(words), "{words} in {last}");
    }
}

#[tokio::test(start_paused = true)]
async fn with_one_chat_to_write_to_one_beat_reads_the_answer_and_carries_it_nowhere() {
    let mut fixture = Fixture::new().await;
    fixture.settings.speak_to.remove(0);
    let beats = ask_and_be_answered(&mut fixture).await;
    assert_eq!(fixture.stage.platform.texts(), ["How are you?", "ok", "Rest off the flu"]);
    assert_eq!(beats.iter().filter(|text| text.contains("the flu")).count(), 1);
    assert!(!ask_in_group(&fixture, "who has a cold, or a flu?").await.contains("the flu"));
}

#[tokio::test(start_paused = true)]
async fn only_a_message_to_the_agent_ends_a_wait() {
    for group_policy in [claw_agent::GroupPolicy::Mention, claw_agent::GroupPolicy::Open] {
        let mut fixture = Fixture::new().await;
        fixture.stage.config.accounts[0].policy.group_policy = group_policy;
        fixture.stage.reload().await;
        script(&fixture, |_| Reply::call("wait", json!({"seconds": 3600})));
        fixture.start_world().await;
        for number in 0..5 {
            advance(31).await;
            fixture.stage.group("g", "bo", &format!("chatter {number}")).await;
        }
        assert_eq!(fixture.count(BeatOutcome::Acted), 1);
        fixture.stage.group("g", "bo", "@bot hello").await;
        fixture.stage.group("g", "lin", "more chatter").await;
        advance(90).await;
        assert_eq!(fixture.count(BeatOutcome::Acted), 2);
    }
}
