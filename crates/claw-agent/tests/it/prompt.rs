//! What the model is told of its chat.

use claw_agent::{AgentConfig, Routes, Rule};
use claw_llm::Failure;
use claw_protocol::{Chat, Segment, adapter::SendError};
use claw_testkit::{Assurance, Mishap, Reply, Stage};

use crate::post;

#[tokio::test(start_paused = true)]
async fn the_fixed_part_names_platform_chat_self_and_colleagues_and_stays_small() {
    let stage = Stage::start(|config| {
        let mut rules = Vec::new();
        for number in 0..30 {
            let settings = config.agents[0].settings.clone();
            config.agents.push(
                AgentConfig::new(format!("a{number:02}"), "unused", settings).with_name("Backend"),
            );
            rules.push(Rule::new(format!("a{number:02}")).with_sender_ids([number.to_string()]));
        }
        config.routes = Routes::new(rules, "main");
        config.accounts[0].policy.names = vec!["小研".into(); 40];
    })
    .await;
    let group = "g".repeat(300);
    stage.outcome(stage.group(&group, "mei", "@bot hi").await).await;
    let system = stage.model.last().system;
    for part in [
        "group chat on Testing",
        "called \"name of g",
        "id here is bot",
        "小研",
        "only listening",
        "Backend",
    ] {
        assert!(system.contains(part), "{part}: {system}");
    }
    assert!(system.len() < 1024, "{}", system.len());

    // The name outlasts a platform that stops telling it.
    stage.platform.set_connected(false);
    tokio::time::sleep(crate::secs(3601)).await;
    stage.group(&group, "lin", "@bot hello").await;
    stage.model.asked(2).await;
    assert_eq!(stage.model.last().system, system);
}

#[tokio::test(start_paused = true)]
async fn a_message_has_its_senders_name_and_role_an_id_and_mentions_as_names() {
    let stage = Stage::start(|_| ()).await;
    let aside = post(&stage, Chat::group("g"), "mei", vec![Segment::mention("lin")]).await;
    let id = post(
        &stage,
        Chat::group("g"),
        "admin",
        vec![Segment::mention("bot"), Segment::mention("bo")],
    )
    .await;
    assert_eq!(
        stage.model.last().newest(),
        format!(
            "[overheard in this chat, 10:00, id \"{aside}\"] \"name of mei\" (mei): \"@name of lin\"\n\
             [2027-01-04 Mon 10:00, id \"{id}\", from \"name of admin\" (admin, an admin)]\n@you@name of bo"
        )
    );
}

#[tokio::test(start_paused = true)]
async fn a_group_whose_name_a_provider_refuses_is_still_answered() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|asked| match asked.text().contains("forbidden") {
        true => Reply::error(Failure::Rejected, "content filter"),
        false => "ok".into(),
    });
    assert_eq!(stage.outcome(stage.group("forbidden", "mei", "@bot hi").await).await, "replied");
    assert!(stage.model.requests().iter().all(|asked| asked.system.contains("group chat")));
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_did_not_arrive_is_noted_once() {
    let refusal = Mishap::Fails(SendError::Refused("muted".into()));
    for (mishap, note) in [(refusal, "was refused"), (Mishap::LosesReceipt, "may not have reached")]
    {
        let stage = Stage::start(|_| ()).await;
        stage.platform.set_assurance(Assurance::Neither);
        stage.platform.plan([mishap]);
        for text in ["one", "two", "three"] {
            stage.outcome(stage.private("mei", text).await).await;
        }
        assert!(stage.model.requests()[1].newest().contains(note));
        assert_eq!(stage.model.last().text().matches(note).count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn small_talk_and_the_agents_name_recall_nothing() {
    let stage =
        Stage::start(|config| config.accounts[0].policy.names = vec!["小研".into(), "Ada".into()])
            .await;
    for text in ["小研 周末有什么好电影", "hello Ada, good morning", "小研 你好", "我的猫叫小白"]
    {
        stage.outcome(stage.group("g", "bo", &format!("@bot {text}")).await).await;
    }
    for (user, text, recalls) in [
        ("a", "小研 你好呀", false),
        ("b", "Good morning, Ada!", false),
        ("c", "小研，有雨吗", false),
        ("d", "小研，推荐个电影", true),
        ("e", "猫呢？", true),
    ] {
        stage.outcome(stage.private(user, text).await).await;
        assert_eq!(stage.model.last().newest().contains("[recalled"), recalls, "{text}");
    }
}
