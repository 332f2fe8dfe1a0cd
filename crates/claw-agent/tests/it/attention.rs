//! What wakes the agent in a group without a mention: its attention, a pause in the talk, and the chat's own policy.

use claw_agent::{ChatPolicies, GroupPolicy};
use claw_protocol::{Chat, Segment, Sender};
use claw_testkit::{Reply, Stage};
use tokio::time::sleep;

use crate::{post, secs, steps_of, with_policy, withdraw};

const UNHEARD: &str = "ignored (not_mentioned)";

async fn say(stage: &Stage, user: &str, text: &str) -> String {
    stage.outcome(stage.group("g", user, text).await).await
}

async fn listening() -> Stage {
    let stage = with_policy(|policy| policy.attention_s = 60).await;
    stage.model.script(|_| "ok");
    stage
}

#[tokio::test(start_paused = true)]
async fn attention_runs_from_the_answer_and_outlasts_a_crash() {
    let mut stage = listening().await;
    stage.model.script(|_| Reply::from("ok").after(50));
    say(&stage, "mei", "@bot hello").await;
    stage.crash(secs(55)).await;
    assert_eq!(say(&stage, "bo", "lunch?").await, UNHEARD);
    assert_eq!(stage.outcome(stage.group("other", "mei", "hm").await).await, UNHEARD);
    assert_eq!(say(&stage, "mei", "one more thing").await, "replied");
    sleep(secs(61)).await;
    assert_eq!(say(&stage, "mei", "anyway").await, UNHEARD);
}

#[tokio::test(start_paused = true)]
async fn silence_does_not_prolong_it() {
    let stage = listening().await;
    say(&stage, "mei", "@bot hello").await;
    stage.model.script(|_| "NO_REPLY");
    sleep(secs(40)).await;
    assert_eq!(say(&stage, "mei", "hm").await, "silent");
    sleep(secs(40)).await;
    assert_eq!(say(&stage, "mei", "hm hm").await, UNHEARD);
}

#[tokio::test(start_paused = true)]
async fn words_for_someone_else_do_not_wake_it() {
    for segments in [
        vec![Segment::mention("bo"), Segment::text(" coming")],
        vec![Segment::text("Bobby, wait for me")],
        vec![Segment::MentionAll, Segment::text(" lunch")],
    ] {
        let stage = listening().await;
        let mut greeting = stage.platform.event(
            Chat::group("g"),
            "bo",
            stage.platform.message(vec![Segment::text("hi")]),
        );
        greeting.sender = Sender::new("bo", "Bobby");
        stage.platform.deliver(greeting).await.unwrap();
        say(&stage, "mei", "@bot hello").await;
        let id = post(&stage, Chat::group("g"), "mei", segments).await;
        assert!(steps_of(&stage, &id).await.contains("speaks to someone else"));
        assert_eq!(stage.outcome(id).await, UNHEARD);
    }
}

#[tokio::test(start_paused = true)]
async fn calling_its_name_turns_away_from_an_earlier_partner() {
    let stage = with_policy(|policy| {
        policy.attention_s = 60;
        policy.group_policy = GroupPolicy::Name;
        policy.names = vec!["小研".into()];
    })
    .await;
    stage.model.script(|_| "NO_REPLY");
    post(&stage, Chat::group("g"), "mei", vec![Segment::mention("bo"), Segment::text(" 好")]).await;
    say(&stage, "mei", "小研").await;
    assert_eq!(say(&stage, "mei", "几点了").await, "silent");
}

#[tokio::test(start_paused = true)]
async fn messages_that_arrive_together_go_by_when_they_were_sent() {
    let stage = listening().await;
    stage.model.script(|_| "NO_REPLY");
    let inbox = stage.platform.inbox().await;
    let mut stored = Vec::new();
    for (age, segment) in
        [(600, Segment::mention("bot")), (590, Segment::text("soon")), (10, Segment::text("late"))]
    {
        let mut event =
            stage.platform.event(Chat::group("g"), "mei", stage.platform.message(vec![segment]));
        event.at -= secs(age);
        stored.push((event.message_id().clone(), inbox.submit(event).unwrap()));
    }
    let mut outcomes = Vec::new();
    for (id, ack) in stored {
        ack.await.unwrap();
        outcomes.push(stage.outcome(id).await);
    }
    assert_eq!(outcomes, ["silent", "silent", UNHEARD]);
}

#[tokio::test(start_paused = true)]
async fn it_chimes_in_once_a_pause_and_within_its_budget_across_restarts() {
    let mut stage = with_policy(|policy| policy.chime_in_per_hour = 1).await;
    stage.model.script(|_| "Try the noodles.");
    for number in 0..15 {
        stage.group("g", "admin", &format!("line {number}")).await;
        sleep(secs(8)).await;
    }
    assert!(stage.model.requests().is_empty());
    stage.crash(secs(5)).await;
    stage.engine.drain().await;
    let asked = stage.model.last();
    assert!(asked.text().contains(r#""line 0""#) && asked.text().contains(r#""line 14""#));
    assert!(!asked.tools.iter().any(|tool| tool == "cron"));
    assert_eq!(stage.platform.texts(), ["Try the noodles."]);
    assert_eq!(stage.platform.typed(), 0);

    stage.crash(secs(1)).await;
    let over_budget = stage.group("g", "bo", "noodles it is").await;
    sleep(secs(3600)).await;
    assert!(steps_of(&stage, &over_budget).await.contains("chime_in_per_hour is used up"));
    let last = stage.group("g", "bo", "that was good").await;
    sleep(secs(11)).await;
    stage.engine.drain().await;
    let related = stage.explain(&last).await.related;
    assert_eq!((related[0].kind, related[0].verdict.to_string().as_str()), ("chime_in", "replied"));
}

#[tokio::test(start_paused = true)]
async fn talk_that_it_has_seen_or_that_is_gone_costs_no_call() {
    let mut stage = with_policy(|policy| policy.chime_in_per_hour = 9).await;
    stage.model.script(|_| "ok");
    stage.group("g", "bo", "lunch?").await;
    say(&stage, "mei", "@bot hello").await;
    sleep(secs(20)).await;
    withdraw(&stage, Chat::group("g"), &stage.group("g", "bo", "oops").await).await;
    sleep(secs(20)).await;
    stage.group("g", "bo", "anyone?").await;
    stage.crash(secs(600)).await;
    stage.engine.drain().await;
    assert_eq!(stage.model.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_chat_and_a_thread_can_have_policies_of_their_own() {
    let stage = Stage::start(|config| {
        let account = &mut config.accounts[0];
        let open = account.policy.clone().with_group_policy(GroupPolicy::Open);
        account.chats = ChatPolicies::default()
            .with("group:g#7", open.clone().with_dry_run(true))
            .with("g", open);
    })
    .await;
    stage.model.script(|_| "ok");
    for (chat, outcome) in [
        ("group:g", "replied"),
        ("group:g#7", "dry_run"),
        ("group:g#8", "replied"),
        ("group:h", UNHEARD),
    ] {
        let id = post(&stage, chat.parse().unwrap(), "mei", vec![Segment::text("hello")]).await;
        assert_eq!(stage.outcome(id).await, outcome, "{chat}");
    }
}
