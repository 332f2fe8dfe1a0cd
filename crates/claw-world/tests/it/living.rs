use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use claw_llm::{Catalog as _, Chain};
use claw_testkit::Reply;
use claw_world::{BeatOutcome, WorldError};
use serde_json::{Value, json};

use crate::{Fixture, advance, is_settling};

fn proposal(changes: Value) -> Reply {
    Reply::call("change_world", json!({"outcome": "I baked a rye loaf.", "changes": changes}))
}

fn bread(location: &str) -> Reply {
    proposal(
        json!([{"op": "add_thing", "id": "bread", "description": "Warm.", "location": location}]),
    )
}

/// Makes the model answer the first beat with `first`, and do nothing in later beats. `settling` settles acts.
fn script_first_beat(
    fixture: &Fixture,
    first: Reply,
    settling: impl Fn(&str) -> Reply + Send + Sync + 'static,
) {
    let is_first = AtomicBool::new(true);
    fixture.stage.model.script(move |asked| {
        if is_settling(asked) {
            settling(&asked.newest())
        } else if asked.newest().starts_with("[beat]") && is_first.swap(false, Ordering::Relaxed) {
            first.clone()
        } else {
            "NO_REPLY".into()
        }
    });
}

#[tokio::test(start_paused = true)]
async fn an_act_outlasts_a_crash_is_settled_with_one_retry_and_is_known_in_chats() {
    let mut fixture = Fixture::new().await;
    let act = Reply::call("act", json!({"action": "bake bread", "seconds": 300}));
    script_first_beat(&fixture, act, |input| {
        bread(if input.contains("`oven`, which is no place") { "room" } else { "oven" })
    });
    fixture.start_world().await;
    advance(100).await;
    fixture.crash(1).await;
    assert_eq!(fixture.status().await.entities, 1);
    advance(600).await;
    assert_eq!(fixture.status().await.entities, 2);
    let requests = fixture.stage.model.requests();
    assert_eq!(requests.iter().filter(|asked| is_settling(asked)).count(), 2);

    fixture
        .stage
        .outcome(fixture.stage.group("g", "lin", "@bot what did you do this morning?").await)
        .await;
    assert!(fixture.stage.model.last().newest().contains("I baked a rye loaf"));
    fixture.worlds.take().unwrap().shutdown().await;
    fixture.stage.outcome(fixture.stage.private("lin", "how was the loaf?").await).await;
    assert!(fixture.stage.model.last().newest().contains("[recalled from your own life"));
}

#[tokio::test(start_paused = true)]
async fn an_act_with_no_valid_end_changes_nothing_and_is_a_failed_beat() {
    let mut fixture = Fixture::new().await;
    script_first_beat(
        &fixture,
        Reply::call("act", json!({"action": "bake bread", "seconds": 10})),
        |_| bread("oven"),
    );
    fixture.start_world().await;
    advance(300).await;
    let status = fixture.status().await;
    assert_eq!(status.entities, 1);
    assert!(status.summary.contains("Nothing came of it"));
    assert_eq!(fixture.count(BeatOutcome::Failed), 1);
}

#[tokio::test(start_paused = true)]
async fn the_agent_speaks_only_where_allowed_up_to_a_cap_and_it_enters_that_conversation() {
    let mut fixture = Fixture::new().await;
    fixture.settings.messages_per_hour = 2;
    fixture.stage.config.accounts[0].policy.reply_to_message = true;
    fixture.stage.reload().await;
    let say = |to: &str, text: &str| json!({"to": format!("test:default:{to}"), "text": text});
    let calls = [
        say("group:g", "\"The lamp is lit.\"\n\"Come up.\""),
        say("private:mei", "For you only."),
        say("group:g", "Too many."),
    ];
    script_first_beat(
        &fixture,
        calls.iter().fold(Reply::call("message", say("group:other", "No.")), |reply, call| {
            reply.and_call("message", call)
        }),
        |_| "".into(),
    );
    fixture.start_world().await;
    advance(10).await;
    let mut texts = fixture.stage.platform.texts();
    texts.sort();
    assert_eq!(texts, ["Come up.", "For you only.", "The lamp is lit."]);
    assert!(fixture.stage.platform.sent().iter().all(|sent| sent.draft.quote.is_none()));

    fixture.stage.outcome(fixture.stage.group("g", "lin", "@bot pardon? only you?").await).await;
    let asked = fixture.stage.model.last();
    assert!(asked.entries[1].text().contains("The lamp is lit."));
    assert!(!asked.text().contains("For you only"));
    assert!(!asked.tools.contains(&"wait".into()));
}

#[tokio::test(start_paused = true)]
async fn the_agent_observes_its_groups_and_no_private_chat_and_keeps_a_diary() {
    let mut fixture = Fixture::new().await;
    fixture.stage.group("g", "lin", "lunch at noon?").await;
    fixture.stage.outcome(fixture.stage.private("mei", "my salary is 31415").await).await;
    let notes = [
        json!({"action": "write", "text": "Fog all day."}),
        json!({"action": "list"}),
        json!({"action": "read"}),
        json!({"action": "read", "date": "../x"}),
    ];
    let look = Reply::call("observe", "{}").and_call("recall", json!({"query": "salary"}));
    script_first_beat(
        &fixture,
        notes.iter().fold(look, |reply, note| reply.and_call("note", note)),
        |_| "".into(),
    );
    fixture.start_world().await;
    advance(10).await;
    let seen = fixture.stage.model.last().text();
    for words in [
        "A plain room",
        "lunch at noon?",
        "2027-01-04\n",
        "## 10:00\nFog all day.",
        "give the date",
    ] {
        assert!(seen.contains(words), "{seen}");
    }
    assert!(!seen.contains("31415"));
    assert!(fixture.stage.workspace().join("memory/diary/2027-01-04.md").exists());
}

#[tokio::test(start_paused = true)]
async fn init_creates_a_world_once_and_a_failure_writes_nothing() {
    let fixture = Fixture::new().await;
    let models = Chain::new(vec![fixture.stage.model.model("test/model").unwrap()], Arc::default());
    let init = async || {
        claw_world::init(&*fixture.stage.store, &fixture.stage.config.agents[0], &models).await
    };
    assert!(matches!(init().await, Err(WorldError::Persona(_))));
    fixture.write("world.md", "A lighthouse.");
    let tower = json!({"op": "add_place", "id": "tower", "description": "Tall."});
    let nowhere = proposal(json!([tower]));
    fixture.stage.model.script(move |_| nowhere.clone());
    assert!(matches!(init().await, Err(WorldError::Invalid(_))));
    assert!(fixture.status().await.summary.starts_with("You are in room"));
    fixture.stage.model.script(move |_| {
        proposal(json!([tower, {"op": "move", "id": "self", "location": "tower"}]))
    });
    assert!(init().await.unwrap().contains("tower (a place): Tall."));
    assert_eq!(init().await, Err(WorldError::Exists));
    assert_eq!(fixture.calls(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_tools_say_when_a_limit_is_reached() {
    let mut fixture = Fixture::new().await;
    let diary = fixture.stage.workspace().join("memory/diary");
    std::fs::create_dir_all(&diary).unwrap();
    for day in 1..=31 {
        std::fs::write(diary.join(format!("2026-12-{day:02}.md")), "x".repeat((24 << 10) + 1))
            .unwrap();
    }
    fixture.stage.group("g", "lin", &"好".repeat(301)).await;
    let act = ("act", json!({"action": "knit", "seconds": 99_999}));
    let calls = [
        act.clone(),
        act.clone(),
        act.clone(),
        act,
        ("note", json!({"action": "write", "text": "x".repeat(24 << 10)})),
        ("note", json!({"action": "list"})),
        ("note", json!({"action": "read", "date": "2026-12-01"})),
        ("observe", json!({})),
    ];
    let reply = calls
        .iter()
        .fold(Reply::from(""), |reply, (tool, arguments)| reply.and_call(tool, arguments));
    script_first_beat(&fixture, reply, |_| "".into());
    fixture.start_world().await;
    advance(10).await;
    let seen = fixture.stage.model.last().newest();
    for words in [
        "It takes 86400 s",
        "at most 3 under way",
        "does not fit",
        "[and 1 before these]",
        "page is left out",
        "好…",
    ] {
        assert!(seen.contains(words), "{words}");
    }
}
