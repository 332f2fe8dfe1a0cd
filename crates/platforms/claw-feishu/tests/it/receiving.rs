use claw_feishu::{
    Feishu,
    stand_in::{Say, StandIn},
};
use claw_protocol::{Chat, Draft, adapter::Refused};
use serde_json::json;

use crate::{GROUP, Scene, account, heard, run};

#[tokio::test]
async fn four_deliveries_across_restarts_are_one_event_and_four_acks() {
    let tenant = StandIn::start(&["lead"]).await;
    let id = tenant.say(Say::new("user", GROUP, "hello"));
    let mut copies = Vec::new();
    for round in 0..4 {
        if round > 0 {
            tenant.redeliver(&id);
        }
        let (_, inbox) = run(&Feishu::default(), account(&tenant, "lead", json!({}))).await;
        tenant.acknowledged(&id).await;
        copies.extend(
            inbox.events().into_iter().map(|it| (it.message_id().clone(), it.address, it.key)),
        );
        inbox.stop().await;
    }
    assert_eq!(copies, vec![copies[0].clone(); 4]);
}

#[tokio::test]
async fn an_event_that_was_not_stored_is_asked_for_again() {
    let scene = Scene::new(json!({})).await;
    scene.inbox.refuse(Some(Refused::Store));
    let id = scene.tenant.say(Say::new("user", GROUP, "hello"));
    assert_eq!(scene.tenant.answer_to(&id).await["code"], 500);
    assert!(!scene.tenant.calls().iter().any(|call| call.contains("contact")));
}

#[tokio::test]
async fn only_a_thread_id_makes_a_thread() {
    let scene = Scene::new(json!({})).await;
    let first = scene.hear(Say::new("user", GROUP, "call me Lin")).await;
    let second =
        scene.hear(Say::new("user", GROUP, "my name?").quoting(first.message_id().as_str())).await;
    let third = scene.hear(Say::new("user", GROUP, "aside").in_thread("omt_test")).await;
    let group = Chat::group(GROUP);
    assert_eq!(
        [first, second, third].map(|it| it.address.chat),
        [group.clone(), group.clone(), group.in_thread("omt_test")]
    );
}

#[tokio::test]
async fn three_apps_agree_on_who_is_who() {
    let names = ["lead", "frontend", "backend"];
    let (tenant, feishu, mut apps) = (StandIn::start(&names).await, Feishu::default(), Vec::new());
    for name in names {
        apps.push(run(&feishu, account(&tenant, name, json!({ "sender_id": "union_id" }))).await);
    }
    let to_bot = tenant.say(Say::new("user", GROUP, "fix it").mentioning("frontend"));
    let to_person = tenant.say(Say::new("user", GROUP, "lunch?").mentioning("guest"));
    for (name, (_, inbox)) in names.into_iter().zip(&apps) {
        let event = heard(inbox, &to_bot).await;
        let message = event.message().unwrap();
        assert_eq!(event.sender.id.as_str(), StandIn::union_id("user"));
        assert_eq!(message.mentions().next() == inbox.bot().as_ref(), name == "frontend");
        assert_eq!(message.mentions_other_bot, name != "frontend");
        assert!(!heard(inbox, &to_person).await.message().unwrap().mentions_other_bot);
    }
    tenant.mark_bots();
    for (who, is_bot) in [("frontend", true), ("guest", false)] {
        let event =
            heard(&apps[0].1, &tenant.say(Say::new("user", GROUP, "hi").mentioning(who))).await;
        assert_eq!(event.message().unwrap().mentions_other_bot, is_bot);
    }

    let sent =
        apps[1].0.send(&Chat::group(GROUP), &Draft::plain("fixed"), "k").await.unwrap().unwrap();
    let event = heard(&apps[0].1, sent.as_str()).await;
    assert!(event.sender.is_bot && event.message().unwrap().text() == "fixed");
}

#[tokio::test]
async fn a_reaction_finds_its_chat_after_a_restart() {
    let Scene { tenant, adapter, inbox } = Scene::new(json!({})).await;
    let chat = Chat::private(StandIn::private_chat("lead", "user"));
    let id = adapter.send(&chat, &Draft::plain("Run it?"), "k").await.unwrap().unwrap();
    inbox.stop().await;
    let (_, inbox) = run(&Feishu::default(), account(&tenant, "lead", json!({}))).await;
    tenant.acknowledged(&tenant.react("user", id.as_str(), "THUMBSUP")).await;
    tenant.acknowledged(&tenant.unreact("user", id.as_str(), "THUMBSUP")).await;
    let [put, taken] = <[_; 2]>::try_from(inbox.events()).unwrap();
    assert_eq!(
        (&put.address.chat, &put.reaction().unwrap().stands_for),
        (&chat, &Some("✅".into()))
    );
    assert!(taken.reaction().unwrap().removed && taken.key != put.key);
}

#[tokio::test]
async fn rich_text_and_ten_mentions_are_read() {
    let scene = Scene::new(json!({})).await;
    let post = json!({ "title": "Plan", "content": [
        [{ "tag": "at", "user_id": "@_user_1" }, { "tag": "a", "text": "spec", "href": "https://example.com" }],
        [{ "tag": "img", "image_key": "img_test" }],
    ] });
    for content in [json!({ "en_us": post }), post] {
        let event = scene
            .hear(Say::new("user", GROUP, "").mentioning("lead").with_content("post", content))
            .await;
        assert_eq!(
            event.message().unwrap().text(),
            "Plan\n@lead[spec](https://example.com)\n[image]"
        );
    }
    let say = "abcdefghij"
        .chars()
        .fold(Say::new("user", GROUP, "@_all @"), |say, name| say.mentioning(&name.to_string()));
    assert_eq!(
        scene.hear(say).await.message().unwrap().text(),
        "@a @b @c @d @e @f @g @h @i @j @all @"
    );
}

#[tokio::test]
async fn a_name_is_looked_up_once_behind_the_first_message() {
    let scene = Scene::new(json!({})).await;
    let name = async || scene.hear(Say::new("user", GROUP, "hello")).await.sender.name;
    assert_eq!(name().await, "");
    let mut is_named = false;
    for _ in 0..1000 {
        is_named = is_named || name().await == "user";
    }
    assert!(is_named);
    assert_eq!(scene.tenant.calls().iter().filter(|call| call.contains("contact")).count(), 1);
}
