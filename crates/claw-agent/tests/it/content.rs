//! Messages that are empty, or that hold nothing that their sender wrote.

use claw_agent::GroupPolicy;
use claw_protocol::{Chat, Quote, Segment};
use claw_testkit::{Reply, Stage};

async fn outcome(stage: &Stage, chat: Chat, segments: Vec<Segment>) -> String {
    stage.outcome(stage.deliver(chat, "mei", stage.platform.message(segments)).await).await
}

#[tokio::test(start_paused = true)]
async fn an_empty_message_gets_no_turn() {
    let stage =
        Stage::start(|config| config.accounts[0].policy.group_policy = GroupPolicy::Open).await;
    for chat in [Chat::private("mei"), Chat::group("g")] {
        for segments in
            [vec![], vec![Segment::text("")], vec![Segment::text(" \n\u{3000}\u{200B}")]]
        {
            assert_eq!(outcome(&stage, chat.clone(), segments).await, "ignored (empty)");
        }
    }
    assert!(stage.model.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_bare_mention_a_bare_quote_and_unreadable_content_are_answered() {
    let stage = Stage::start(|_| ()).await;
    assert_eq!(outcome(&stage, Chat::group("g"), vec![Segment::mention("bot")]).await, "replied");
    let mut message = stage.platform.message(Vec::new());
    message.quote = Some(Quote::new(stage.platform.said("ok").await.id));
    let quote = stage.deliver(Chat::group("g"), "mei", message).await;
    assert_eq!(stage.outcome(quote).await, "replied");

    let story = vec![Segment::unreadable("story")];
    assert_eq!(outcome(&stage, Chat::private("mei"), story).await, "replied");
    assert!(stage.model.last().newest().contains("story"));
}

#[tokio::test(start_paused = true)]
async fn forwarded_text_counts_neither_as_a_command_nor_as_the_agents_name() {
    let stage = Stage::start(|config| {
        let policy = &mut config.accounts[0].policy;
        policy.group_policy = GroupPolicy::Name;
        policy.names = vec!["Claw".into()];
    })
    .await;
    let command = vec![Segment::forwarded("Bo", "/forget")];
    assert_eq!(outcome(&stage, Chat::private("mei"), command).await, "replied");
    assert_eq!(stage.platform.texts(), ["ok"]);
    assert!(stage.model.last().newest().contains("Bo: /forget"));

    let name = vec![Segment::forwarded("Claw", "Claw, are you there?")];
    assert_eq!(outcome(&stage, Chat::group("g"), name).await, "ignored (not_mentioned)");
}

#[tokio::test(start_paused = true)]
async fn forwarded_text_does_not_answer_a_question() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|asked| {
        if asked.newest().contains("please ask") {
            Reply::call("ask", r#"{"question": "Deploy?", "options": {"🚀": "yes", "❌": "no"}}"#)
        } else {
            "NO_REPLY".into()
        }
    });
    stage.outcome(stage.private("mei", "please ask").await).await;
    for (segment, expected) in
        [(Segment::forwarded("Bo", "1"), "silent"), (Segment::text("1"), "decided")]
    {
        assert_eq!(outcome(&stage, Chat::private("mei"), vec![segment]).await, expected);
    }
}
