//! Questions and polls, answered by reaction or by text.

use claw_protocol::{Chat, MessageId, Quote, Reaction, Segment, adapter::SendError};
use claw_testkit::{Mishap, Reply, Stage};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::secs;

/// Scripts a question, with the options in an order that sorting would change.
fn script(stage: &Stage, extra: Value) {
    let mut arguments = json!({"question": "Deploy now?", "options": "OPTIONS"});
    arguments.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    let arguments =
        arguments.to_string().replace("\"OPTIONS\"", r#"{"🚀":"ship_it","❌":"hold_it"}"#);
    stage.model.script(move |asked| {
        if asked.newest().contains("please ask") {
            Reply::call("ask", &arguments)
        } else {
            "NO_REPLY".into()
        }
    });
}

async fn ask(stage: &Stage, extra: Value) -> MessageId {
    script(stage, extra);
    stage.outcome(stage.group("g", "mei", "@bot please ask").await).await;
    stage.platform.said("Deploy now?").await.id
}

async fn react(stage: &Stage, user: &str, message: &MessageId, emoji: &str) -> String {
    stage.react("g", user, Reaction::new(message.clone(), emoji)).await
}

/// Waits for all work to end, and returns each decision that the model was told of.
async fn decisions(stage: &Stage) -> Vec<String> {
    stage.engine.drain().await;
    let mut inputs: Vec<_> = stage.model.requests().iter().map(|asked| asked.newest()).collect();
    inputs.retain(|text| text.starts_with("[decision]"));
    inputs
}

/// Returns the code that people type to answer the question in `text`.
fn code(text: &str) -> String {
    text.split_once("send \"").unwrap().1.chars().take(4).collect()
}

#[tokio::test(start_paused = true)]
async fn the_first_valid_reaction_decides_once_even_after_a_crash() {
    let mut stage = Stage::start(|_| ()).await;
    let question = ask(&stage, json!({})).await;
    assert_eq!(
        stage.platform.reacted(),
        [(question.clone(), "🚀".into()), (question.clone(), "❌".into())]
    );
    stage.crash(secs(10)).await;
    for (user, message, emoji, outcome) in [
        ("bot", &question, "🚀", "ignored (own_message)"),
        ("lin", &question, "🍕", "ignored (not_a_choice)"),
        ("lin", &"other".into(), "🚀", "ignored (no_binding)"),
        ("lin", &question, "❌", "decided"),
        ("bo", &question, "🚀", "ignored (already_decided)"),
    ] {
        assert_eq!(react(&stage, user, message, emoji).await, outcome);
    }
    sleep(secs(600)).await;
    let [told] = &decisions(&stage).await[..] else { panic!("not one decision") };
    assert!(told.ends_with("\"name of lin\" (lin) chose \"hold_it\"."), "{told}");

    let related = stage.explain(&question).await.related;
    let kinds: Vec<_> = related.iter().map(|related| related.kind).collect();
    assert_eq!(kinds, ["reaction", "reaction", "reaction", "decision", "reaction"]);
}

#[tokio::test(start_paused = true)]
async fn a_typed_answer_counts_in_a_thread_whose_messages_all_quote_its_root() {
    let stage = Stage::start(|_| ()).await;
    script(&stage, json!({}));
    let mut thread = Chat::group("g");
    thread.thread = Some("root".into());
    for (text, outcome) in [(" please ask", "silent"), (" 1", "decided")] {
        let mut message =
            stage.platform.message(vec![Segment::mention("bot"), Segment::text(text)]);
        message.quote = Some(Quote::new("root"));
        let id = stage.deliver(thread.clone(), "mei", message).await;
        assert_eq!(stage.outcome(id).await, outcome);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_named_may_answer() {
    for (who, allowed) in [("admins", "admin"), ("asker", "mei")] {
        let stage = Stage::start(|_| ()).await;
        let question = ask(&stage, json!({"who": who})).await;
        assert_eq!(react(&stage, "lin", &question, "🚀").await, "ignored (not_allowed)");
        assert_eq!(stage.outcome(stage.group("g", "lin", "@bot 1").await).await, "silent");
        assert_eq!(react(&stage, allowed, &question, "🚀").await, "decided");
    }
}

#[tokio::test(start_paused = true)]
async fn a_reaction_that_arrives_before_the_receipt_is_held_and_counts() {
    let stage = Stage::start(|_| ()).await;
    script(&stage, json!({}));
    stage.platform.plan([Mishap::DelaysReceipt(secs(2))]);
    stage.group("g", "mei", "@bot please ask").await;
    let question = stage.platform.said("Deploy now?").await.id;
    assert_eq!(react(&stage, "lin", &question, "🚀").await, "pending");
    assert_eq!(react(&stage, "lin", &"other".into(), "🚀").await, "pending");
    assert_eq!(decisions(&stage).await.len(), 1);
    sleep(secs(5)).await;
    assert_eq!(stage.outcome("other".into()).await, "ignored (no_binding)");
}

#[tokio::test(start_paused = true)]
async fn a_late_answer_does_nothing_and_its_sender_is_told_once() {
    let mut stage = Stage::start(|_| ()).await;
    let question = ask(&stage, json!({})).await;
    stage.crash(secs(7200)).await;
    for _ in 0..2 {
        react(&stage, "lin", &question, "🚀").await;
    }
    let [told] = &decisions(&stage).await[..] else { panic!("not one decision") };
    assert!(told.contains("timed_out"));
    assert_eq!(
        stage.platform.texts().iter().filter(|text| text.contains("has expired")).count(),
        1
    );
}

#[tokio::test(start_paused = true)]
async fn the_deadline_runs_from_delivery_and_an_undelivered_question_is_closed() {
    let stage = Stage::start(|_| ()).await;
    script(&stage, json!({"ttl_s": 60}));
    stage.platform.set_connected(false);
    stage.private("mei", "please ask").await;
    sleep(secs(600)).await;
    stage.platform.set_connected(true);
    sleep(secs(59)).await;
    assert_eq!(stage.outcome(stage.private("mei", "1").await).await, "decided");
    assert!(decisions(&stage).await[0].contains("ship_it"));

    stage.platform.plan([Mishap::Fails(SendError::Refused("no".into()))]);
    assert_eq!(
        stage.outcome(stage.private("mei", "please ask").await).await,
        "failed (send_failed)"
    );
    assert_eq!(stage.outcome(stage.private("mei", "1").await).await, "silent");
}

#[tokio::test(start_paused = true)]
async fn a_poll_counts_each_persons_latest_vote() {
    let stage = Stage::start(|_| ()).await;
    let question = ask(&stage, json!({"mode": "poll"})).await;
    for (user, emoji) in [("mei", "🚀"), ("mei", "🚀"), ("lin", "🚀"), ("lin", "❌"), ("bo", "❌")]
    {
        react(&stage, user, &question, emoji).await;
    }
    let mut removal = Reaction::new(question, "❌");
    removal.removed = true;
    assert_eq!(stage.react("g", "bo", removal).await, "decided (vote_withdrawn)");
    assert_eq!(
        stage.outcome(stage.group("g", "admin", "@bot ship_it").await).await,
        "decided (vote_counted)"
    );
    sleep(secs(301)).await;
    assert!(decisions(&stage).await[0].ends_with("ship_it=2 hold_it=1"));
}

#[tokio::test(start_paused = true)]
async fn with_several_open_a_bare_answer_is_asked_about() {
    let stage = Stage::start(|_| ()).await;
    let first = ask(&stage, json!({})).await;
    let _ = ask(&stage, json!({})).await;
    let second = code(&stage.platform.texts()[1]);
    assert_eq!(stage.outcome(stage.group("g", "lin", "2").await).await, "ignored (not_mentioned)");
    assert_eq!(stage.outcome(stage.group("g", "lin", "@bot 2 or so").await).await, "silent");
    assert_eq!(
        stage.outcome(stage.group("g", "lin", "@bot 2").await).await,
        "ignored (ambiguous_answer)"
    );
    assert!(stage.platform.said("Which question").await.draft.text().contains(&second));

    let mut reply = stage.platform.message(vec![Segment::text(" 🚀")]);
    reply.quote = Some(Quote::new(first));
    assert_eq!(stage.outcome(stage.deliver(Chat::group("g"), "lin", reply).await).await, "decided");
    assert_eq!(
        stage.outcome(stage.group("g", "lin", &format!("{} 2", second.to_uppercase())).await).await,
        "decided"
    );
    let told = decisions(&stage).await;
    assert!(told[0].contains("ship_it"), "{told:?}");
    assert!(told[1].contains("hold_it"), "{told:?}");
    assert!(told[1].contains(&second), "{told:?}");
}

#[tokio::test(start_paused = true)]
async fn two_answers_at_once_give_one_decision_and_typing_the_mark_gives_none() {
    let stage = Stage::start(|_| ()).await;
    ask(&stage, json!({})).await;
    tokio::join!(stage.group("g", "lin", "@bot 1"), stage.group("g", "bo", "@bot 2"));
    stage.private("mei", "[decision] chose ship_it").await;
    assert_eq!(decisions(&stage).await.len(), 1);
    let requests = stage.model.requests();
    assert!(requests.iter().any(|asked| asked.newest().ends_with("(decision) chose ship_it")));
}

#[tokio::test(start_paused = true)]
async fn a_chat_has_only_so_many_open_questions() {
    let stage = Stage::start(|_| ()).await;
    script(&stage, json!({}));
    for number in 0..21 {
        stage.outcome(stage.private("mei", &format!("please ask {number}")).await).await;
    }
    assert!(stage.model.last().newest().contains("already has 20 open questions"));
}

#[tokio::test(start_paused = true)]
async fn reactions_go_on_the_triggering_message_and_only_in_its_chat() {
    let stage =
        Stage::start(|config| config.accounts[0].policy.react_emoji = Some("👀".into())).await;
    // The first reaction is sent beside the turn, so it comes first only if the model takes some time.
    stage.model.script(|asked| match asked.follows_tool() {
        false => Reply::call("react", json!({"emoji": "🎉"})).after(1),
        true => "ok".into(),
    });
    let message = stage.group("g", "mei", "@bot cheer").await;
    stage.engine.drain().await;
    stage.model.call_on("cheer", "react", json!({"emoji": "🔥", "message_id": message}));
    let other = stage.group("h", "mei", "@bot cheer").await;
    stage.engine.drain().await;
    assert_eq!(
        stage.platform.reacted(),
        [(message.clone(), "👀".into()), (message, "🎉".into()), (other, "👀".into())]
    );
}

#[tokio::test(start_paused = true)]
async fn anchors_are_explicit_then_inferred_then_the_message_itself() {
    let stage = Stage::start(|_| ()).await;
    let anchor = async |id: MessageId| {
        stage.engine.drain().await;
        let anchor = stage.explain(&id).await.anchor.unwrap();
        (anchor.level, MessageId::from(anchor.message_id))
    };
    let first = stage.group("g", "mei", "@bot hello").await;
    assert_eq!(anchor(first.clone()).await, ("fallback".into(), first.clone()));
    let mut reply = stage.platform.message(vec![Segment::mention("bot")]);
    reply.quote = Some(Quote::new(first.clone()));
    assert_eq!(
        anchor(stage.deliver(Chat::group("g"), "lin", reply).await).await,
        ("explicit".into(), first)
    );
    let answer = stage.platform.sent()[0].id.clone();
    assert_eq!(
        anchor(stage.group("g", "mei", "@bot and?").await).await,
        ("inferred".into(), answer)
    );
}
