//! Incoming messages and reactions: acknowledgements, topics, mentions, names and cards.

use claw_feishu::{
    Feishu,
    stand_in::{Say, StandIn},
};
use claw_protocol::{
    Chat, Draft, Quote, Segment,
    adapter::{BadInput, Refused},
    readable,
};
use serde_json::json;

use crate::{Fixture, GROUP, account, run, wait_for_event};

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
            inbox
                .events()
                .into_iter()
                .map(|event| (event.message_id().clone(), event.address, event.key)),
        );
        inbox.stop().await;
    }
    assert_eq!(copies, vec![copies[0].clone(); 4]);
}

#[tokio::test]
async fn an_event_that_was_not_stored_is_asked_for_again() {
    let fixture = Fixture::new(json!({})).await;
    fixture.inbox.refuse(Some(Refused::Store));
    let id = fixture.tenant.say(Say::new("user", GROUP, "hello"));
    assert_eq!(fixture.tenant.answer_to(&id).await["code"], 500);
    assert!(!fixture.tenant.calls().iter().any(|call| call.contains("contact")));
}

#[tokio::test]
async fn a_quote_makes_no_thread() {
    let fixture = Fixture::new(json!({})).await;
    let first = fixture.receive(Say::new("user", GROUP, "call me Lin")).await;
    let second = fixture
        .receive(Say::new("user", GROUP, "my name?").quoting(first.message_id().as_str()))
        .await;
    let third = fixture.receive(Say::new("user", GROUP, "aside").in_thread("omt_test")).await;
    let group = Chat::group(GROUP);
    assert_eq!(
        [first, second, third].map(|event| event.address.chat),
        [group.clone(), group.clone(), group.in_thread("omt_test")]
    );
}

#[tokio::test]
async fn three_apps_agree_on_who_is_who() {
    let names = ["lead", "frontend", "backend"];
    let tenant = StandIn::start(&names).await;
    let feishu = Feishu::default();
    let mut apps = Vec::new();
    for name in names {
        apps.push(run(&feishu, account(&tenant, name, json!({ "sender_id": "union_id" }))).await);
    }
    let to_bot = tenant.say(Say::new("user", GROUP, "fix it").mentioning("frontend"));
    let to_person = tenant.say(Say::new("user", GROUP, "lunch?").mentioning("guest"));
    for (name, (_, inbox)) in names.into_iter().zip(&apps) {
        let event = wait_for_event(inbox, &to_bot).await;
        let message = event.message().unwrap();
        assert_eq!(event.sender.id.as_str(), StandIn::union_id("user"));
        assert_eq!(message.mentions().next() == inbox.bot().as_ref(), name == "frontend");
        assert_eq!(message.mentions_other_bot, name != "frontend");
        assert!(!wait_for_event(inbox, &to_person).await.message().unwrap().mentions_other_bot);
    }
    tenant.mark_bots();
    for (who, is_bot) in [("frontend", true), ("guest", false)] {
        let event =
            wait_for_event(&apps[0].1, &tenant.say(Say::new("user", GROUP, "hi").mentioning(who)))
                .await;
        assert_eq!(event.message().unwrap().mentions_other_bot, is_bot);
    }

    let sent =
        apps[1].0.send(&Chat::group(GROUP), &Draft::plain("fixed"), "k").await.unwrap().unwrap();
    let event = wait_for_event(&apps[0].1, sent.as_str()).await;
    assert!(event.sender.is_bot && event.message().unwrap().text() == "fixed");
}

#[tokio::test]
async fn a_reaction_finds_its_chat_after_a_restart() {
    let Fixture { tenant, adapter, inbox } = Fixture::new(json!({})).await;
    let chat = Chat::private(StandIn::private_chat("lead", "user"));
    let id = adapter.send(&chat, &Draft::plain("Run it?"), "k").await.unwrap().unwrap();
    inbox.stop().await;
    let (_, inbox) = run(&Feishu::default(), account(&tenant, "lead", json!({}))).await;
    tenant.acknowledged(&tenant.react("user", id.as_str(), "THUMBSUP")).await;
    tenant.acknowledged(&tenant.unreact("user", id.as_str(), "THUMBSUP")).await;
    let [added, withdrawn] = <[_; 2]>::try_from(inbox.events()).unwrap();
    assert_eq!(&added.address.chat, &chat);
    assert_eq!(&added.reaction().unwrap().stands_for, &Some("✅".into()));
    assert!(withdrawn.reaction().unwrap().removed && withdrawn.key != added.key);
}

#[tokio::test]
async fn rich_text_and_ten_mentions_are_read() {
    let fixture = Fixture::new(json!({})).await;
    let post = json!({
        "title": "Plan",
        "content": [
            [
                { "tag": "at", "user_id": "@_user_1" },
                { "tag": "a", "text": "spec", "href": "https://example.com" },
            ],
            [{ "tag": "img", "image_key": "img_test" }],
        ],
    });
    for content in [json!({ "en_us": post }), post] {
        let event = fixture
            .receive(Say::new("user", GROUP, "").mentioning("lead").with_content("post", content))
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
        fixture.receive(say).await.message().unwrap().text(),
        "@a @b @c @d @e @f @g @h @i @j @all @"
    );
}

#[tokio::test]
async fn a_name_is_looked_up_once_behind_the_first_message() {
    let fixture = Fixture::new(json!({})).await;
    let name = async || fixture.receive(Say::new("user", GROUP, "hello")).await.sender.name;
    assert_eq!(name().await, "");
    let mut is_named = false;
    for _ in 0..1000 {
        is_named = is_named || name().await == "user";
    }
    assert!(is_named);
    assert_eq!(fixture.tenant.calls().iter().filter(|call| call.contains("contact")).count(), 1);
}

#[tokio::test]
async fn a_reply_with_only_a_root_is_in_its_topic_and_keeps_its_order() {
    let Fixture { tenant, inbox, .. } = Fixture::new(json!({})).await;
    let in_topic = |text| Say::new("user", GROUP, text).in_thread("omt_test");
    let root = tenant.say(in_topic("root"));
    let quoted = tenant.say(Say::new("user", GROUP, "outside"));
    let reply = tenant.say(in_topic("known root").with_only_root(&root).quoting(&root));
    let topic = Chat::group(GROUP).in_thread("omt_test");
    assert_eq!(wait_for_event(&inbox, &reply).await.address.chat, topic);
    tenant.acknowledged(&reply).await;
    assert!(!tenant.calls().iter().any(|call| call.contains("im/v1/messages")));
    inbox.stop().await;

    // A new run with an empty store knows neither root.
    let (adapter, inbox) = run(&Feishu::default(), account(&tenant, "lead", json!({}))).await;
    let message_ids = [
        tenant.say(in_topic("unknown root").with_only_root(&root)),
        tenant.say(Say::new("user", GROUP, "plain quote").quoting(quoted)),
        tenant.say(Say::new("user", GROUP, "last")),
    ];
    wait_for_event(&inbox, &message_ids[2]).await;
    let events = inbox
        .events()
        .into_iter()
        .map(|event| (event.message_id().to_string(), event.address.chat));
    let chats = [topic.clone(), Chat::group(GROUP), Chat::group(GROUP)];
    assert_eq!(Vec::from_iter(events), Vec::from_iter(message_ids.into_iter().zip(chats)));

    // A topic that goes by its root is entered by replying to that.
    for (chat, key) in [(topic, "a"), (Chat::group(GROUP).in_thread(&*root), "b")] {
        adapter.send(&chat, &Draft::plain("here"), key).await.unwrap();
        assert_eq!(tenant.posted().pop().unwrap().thread.as_deref(), Some("omt_test"));
    }
}

#[tokio::test]
async fn another_bots_card_is_fetched_in_its_original_form() {
    let tenant = StandIn::start(&["lead", "frontend"]).await;
    let (lead, inbox) = run(&Feishu::default(), account(&tenant, "lead", json!({}))).await;
    let (other, _inbox) = run(&Feishu::default(), account(&tenant, "frontend", json!({}))).await;
    let group = Chat::group(GROUP);
    let draft = Draft::new(vec![Segment::text("**Fixed**")]);
    let card = other.send(&group, &draft, "k").await.unwrap().unwrap();
    let mut message = wait_for_event(&inbox, card.as_str()).await.message().unwrap().clone();
    assert_eq!(message.text(), "[card: a kind of content that you cannot read]");

    // The engine fills a quote in from the store where it can.
    for stored in [Vec::new(), message.segments.clone()] {
        message.quote.insert(Quote::new(card.clone())).segments = stored;
        lead.complete(&group, &mut message).await.unwrap();
        assert_eq!(readable(&message.quote.as_ref().unwrap().segments), "**Fixed**");
        assert_eq!(message.text(), "**Fixed**");
    }
}

#[tokio::test]
async fn a_file_beside_a_caption_is_downloaded() {
    let fixture = Fixture::new(json!({})).await;
    let files = json!([{ "file_key": fixture.tenant.upload(b"plan"), "file_name": "plan.txt" }]);
    let post = json!({ "content": [[{ "tag": "text", "text": "read" }]], "files": files });
    let event = fixture.receive(Say::new("user", GROUP, "").with_content("post", post)).await;
    let [_, Segment::Media(file)] = &event.message().unwrap().segments[..] else {
        panic!("{event:?}")
    };
    assert_eq!(fixture.adapter.download(&event.address.chat, file, 4).await.unwrap(), b"plan");
}

#[tokio::test]
async fn routine_events_are_acknowledged_quietly_and_unknown_ones_are_counted() {
    let Fixture { tenant, inbox, .. } = Fixture::new(json!({})).await;
    for kind in
        ["im.message.message_read_v1", "im.message.recalled_v1", "im.chat.member.bot.added_v1"]
    {
        tenant.acknowledged(&tenant.send_event("lead", kind, json!({}))).await;
    }
    assert_eq!(futures::FutureExt::now_or_never(inbox.bad_input()), None);
    tenant.acknowledged(&tenant.send_event("lead", "new.kind_v1", json!({}))).await;
    assert_eq!(inbox.bad_input().await, BadInput::Unknown);
}

#[tokio::test]
async fn an_odd_field_costs_at_most_itself() {
    let fixture = Fixture::new(json!({})).await;
    let chat = StandIn::private_chat("lead", "user");
    let id = fixture.receive(Say::new("user", &chat, "hello")).await.message_id().to_string();
    let ids = |who| {
        json!({
            "open_id": StandIn::open_id("lead", who),
            "union_id": StandIn::union_id(who),
        })
    };
    let valid = json!({
        "sender": { "sender_id": ids("user"), "sender_type": "user", "tenant_key": "test" },
        "message": {
            "message_id": id, "create_time": "1790000000000", "chat_id": chat, "chat_type": "p2p",
            "message_type": "text", "content": json!({ "text": "@_user_1 hello" }).to_string(),
            "mentions": [{ "key": "@_user_1", "id": ids("lead"), "name": "lead" }],
        },
    });
    // Without any id of its sender, a message is counted and cannot be answered.
    for odd in claw_testkit::odd_fields(&valid, 1)
        .iter()
        .filter(|odd| !odd.touches(&["/sender/sender_id"]))
    {
        let before = fixture.inbox.events().len();
        let delivery =
            fixture.tenant.send_event("lead", "im.message.receive_v1", odd.payload.clone());
        fixture.tenant.acknowledged(&delivery).await;
        if odd.path == "/message" {
            continue;
        }
        let event =
            fixture.inbox.events().into_iter().nth(before).unwrap_or_else(|| panic!("{odd:?}"));
        let text = event.message().unwrap().text();
        assert!(event.address.chat.is_private(), "{odd:?}");
        assert!(
            text.contains(if odd.path == "/message/content" { "cannot read" } else { "hello" }),
            "{odd:?}"
        );
    }
}

#[tokio::test]
async fn a_recall_follows_its_message_into_the_same_chat_and_keeps_its_key() {
    let private = StandIn::private_chat("lead", "user");
    for say in
        [Say::new("user", &private, "oops"), Say::new("user", GROUP, "oops").in_thread("omt_test")]
    {
        let fixture = Fixture::new(json!({})).await;
        let id = fixture.tenant.say(say);
        fixture.tenant.recall(&id);
        fixture.tenant.recall(&id);
        fixture.receive(Say::new("user", GROUP, "last")).await;
        let [message, recall, repeat, _] = fixture.inbox.events().try_into().unwrap();
        assert_eq!(recall.payload, claw_protocol::Withdrawal::new(id).into());
        assert_eq!(recall.address, message.address);
        assert!(recall.key == repeat.key && recall.key != message.key);
        assert_eq!(fixture.inbox.bad_inputs(), []);
    }
}
