//! What must be right across two nodes. What happens when nodes fail is tested in `trial::cluster`.

use std::fs;

use claw_llm::stand_in::{Received, Reply};
use claw_onebot::stand_in::{StandIn, text};
use claw_protocol::{Event, Message, Segment};
use claw_store::{Batch, Filter, Ids, Job, SqlStore, Store as _};
use claw_testkit::Postgres;
use serde_json::{Value, json};

use crate::stage::*;

const CAROL: i64 = 200_004;

/// Starts the node `a`, which has the connection and room for one turn. The model never answers the word `hang`.
async fn first_node(configure: impl FnOnce(&mut Value)) -> Option<Deployment> {
    let deployment = Deployment::new(Mode::Forward, |config| {
        config["gateway"]["max_concurrent_turns"] = 1.into();
        configure(config);
    });
    let mut deployment = deployment.await?;
    deployment.stage.model.answer_with(|request| {
        if request.tools().contains(&"save_notes") {
            return Reply::call("save_notes", json!({ "history": "Talked.", "memory": "Talk." }));
        }
        match request.newest().split_whitespace().last() {
            Some("hang") => Reply::text("").hang(),
            word => Reply::text(format!("re {}", word.unwrap())),
        }
    });
    deployment.start(&["a"]).await;
    Some(deployment)
}

/// Starts two nodes. `a` has the connection and is busy with Bob, so `b` runs every turn.
async fn pair() -> Option<Deployment> {
    let mut deployment = first_node(|_| ()).await?;
    occupy(&deployment, BOB).await;
    deployment.start(&["b"]).await;
    Some(deployment)
}

/// Keeps the free node busy with a turn that never ends, and returns the id of that turn's message.
async fn occupy(Deployment { stage, .. }: &Deployment, user: i64) -> i64 {
    let hanging = || {
        stage.model.requests().iter().filter(|request| request.newest().ends_with("\nhang")).count()
    };
    let before = hanging();
    let id = stage.qq.private(user, "hang");
    eventually(async || (hanging() > before).then_some(id)).await
}

/// Waits for the outcome of the message `id`, and returns what `claw why` says.
async fn outcome(deployment: &Deployment, id: i64) -> Value {
    let store = deployment.store().await;
    eventually(async || {
        let why = json!(claw_store::explain(&store, &id.to_string()).await.unwrap().first()?);
        (why["outcome"] != "pending").then_some(why)
    })
    .await
}

/// Returns the node that did the first step of this kind.
fn node<'a>(why: &'a Value, kind: &str) -> &'a str {
    let step = why["steps"].as_array().unwrap().iter().find(|step| step["step"] == kind);
    step.and_then(|step| step["node"].as_str()).unwrap_or_else(|| panic!("{why:#}"))
}

fn last_turn(stage: &Stage) -> Received {
    stage
        .model
        .requests()
        .into_iter()
        .rfind(|request| !request.tools().contains(&"save_notes"))
        .unwrap()
}

#[tokio::test]
async fn a_reaction_heard_by_one_node_decides_a_question_asked_by_another() {
    let Some(deployment) = pair().await else { return };
    let stage = &deployment.stage;
    let question = json!({ "question": "Ship it?", "options": { "✅": "ship", "❌": "wait" } });
    stage.model.script([
        Reply::call("ask", question),
        Reply::text("NO_REPLY"),
        Reply::text("shipped"),
    ]);
    let id = stage.qq.group(GROUP, ALICE, "ask us");
    let prompt = soon(stage.qq.nth_sent(1)).await;
    stage.qq.react(GROUP, CAROL, prompt.id, '✅', true);
    assert_eq!(stage.replies(2).await[1], "shipped");
    assert!(last_turn(stage).newest().contains(r#"chose "ship""#));

    let why = outcome(&deployment, id).await;
    let related = why["related"].as_array().unwrap();
    let reaction = related.iter().find(|record| record["outcome"] == "decided").unwrap();
    assert_eq!(node(&why, "tool"), "b");
    assert_eq!(node(reaction, "received"), "a");
    let steps = ["[a] received and stored", "[b] test/model answered", "[a] part 1/1"];
    stage.run(&["why", &id.to_string()]).await.expect(0, &steps);
}

#[tokio::test]
async fn stop_reaches_a_turn_on_another_node() {
    let Some(deployment) = pair().await else { return };
    let stage = &deployment.stage;
    let id = occupy(&deployment, ALICE).await;
    stage.qq.private(ALICE, "/stop");
    assert!(deployment.node("b").err.says(" settled ").await.contains("outcome=cancelled"));
    assert_eq!(outcome(&deployment, id).await["outcome"], "cancelled");
    stage.qq.private(ALICE, "say more");
    assert_eq!(stage.replies(2).await, ["Stopped.", "re more"]);
}

#[tokio::test]
async fn a_busy_chat_does_not_keep_a_full_node_from_the_others() {
    let Some(deployment) = first_node(|_| ()).await else { return };
    let stage = &deployment.stage;
    stage.model.hold();
    for (user, words) in [(ALICE, "say a1"), (BOB, "say b1"), (ALICE, "say a2"), (ALICE, "say a3")]
    {
        stage.qq.private(user, words);
    }
    // This needs no turn, and its answer shows that the node has looked at all the work before it.
    stage.qq.private(CAROL, "/stop");
    stage.replies(1).await;
    stage.model.release();
    stage.replies(5).await;
    assert!(stage.model.received(2).await.newest().ends_with("b1"));
}

#[tokio::test]
async fn a_flood_limit_counts_what_each_listening_node_hears() {
    let deployment = Deployment::new(Mode::Reverse, |config| {
        config["channels"]["onebot"]["limits"]["messages_per_minute"] = 2.into();
    });
    let Some(mut deployment) = deployment.await else { return };
    let (address, _reserved) = reserve_port();
    let other = StandIn::new(BOT);
    let mut config = deployment.stage.config.clone();
    config["channels"]["onebot"]["listen"] = json!(address);
    other.dial(&format!("ws://{address}/ws"), Some(QQ_TOKEN));
    deployment.spawn("b", config);
    deployment.start(&["a"]).await;
    soon(async { tokio::join!(other.connections(1), deployment.stage.qq.connections(1)) }).await;

    let a = ("a", &deployment.stage.qq);
    let b = ("b", &other);
    for (id, (name, qq), is_limited) in [(1, a, false), (2, b, false), (3, a, true), (4, b, true)] {
        qq.message(json!({ "message_id": id, "user_id": ALICE, "message": format!("say {id}") }));
        let why = outcome(&deployment, id).await;
        assert_eq!(node(&why, "received"), name);
        assert_eq!(why["reason"] == "rate_limited", is_limited, "{why:#}");
    }
}

#[tokio::test]
async fn a_budget_spent_on_one_node_is_spent_on_the_other() {
    let budget = json!({ "tokens_per_user_per_day": 1 });
    let deployment = first_node(|config| config["agents"]["defaults"]["budget"] = budget);
    let Some(mut deployment) = deployment.await else { return };
    let first = outcome(&deployment, deployment.stage.qq.private(ALICE, "say one")).await;
    assert_eq!(first["outcome"], "replied");
    occupy(&deployment, BOB).await;
    deployment.start(&["b"]).await;

    let second = outcome(&deployment, deployment.stage.qq.private(ALICE, "say two")).await;
    assert_eq!(second["reason"], "budget");
    let other = outcome(&deployment, deployment.stage.qq.private(CAROL, "say three")).await;
    assert_eq!(node(&other, "model"), "b");
}

#[tokio::test]
async fn recall_finds_what_another_node_has_stored_since() {
    let Some(deployment) = pair().await else { return };
    let say =
        async |user, words| outcome(&deployment, deployment.stage.qq.private(user, words)).await;
    assert_eq!(node(&say(ALICE, "where is my locker?").await, "model"), "b");
    occupy(&deployment, CAROL).await;
    say(BOB, "/stop").await;
    assert_eq!(node(&say(ALICE, "my locker code is quince").await, "model"), "a");
    say(ALICE, "/new").await;
    occupy(&deployment, BOB).await;
    say(CAROL, "/stop").await;
    assert_eq!(node(&say(ALICE, "what is my locker code?").await, "model"), "b");
    assert!(last_turn(&deployment.stage).newest().contains("quince"));
}

#[tokio::test]
async fn a_node_without_the_connection_sees_an_image_and_reacts() {
    let Some(deployment) = pair().await else { return };
    let stage = &deployment.stage;
    let png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
    stage.qq.answer("get_image", Ok(json!({ "base64": png })));
    stage.model.script([Reply::call("react", json!({ "emoji": "✅" })), Reply::text("a cat")]);
    let image = json!({ "type": "image", "data": { "file": "cat.png" } });
    let id = stage.qq.group(GROUP, ALICE, json!([text("look"), image]));
    assert_eq!(node(&outcome(&deployment, id).await, "tool"), "b");
    assert_eq!(stage.replies(1).await, ["a cat"]);
    let request = last_turn(stage);
    assert_eq!(request.images(), 1);
    assert_eq!(request.newest(), "Done.");
    assert!(matches!(soon(stage.qq.reacted(1)).await[..], [reaction] if reaction.message_id == id));
}

#[tokio::test]
async fn while_the_database_is_away_health_says_so_and_then_work_resumes() {
    let Some(mut deployment) = first_node(|_| ()).await else { return };
    deployment.start(&["b"]).await;
    outcome(&deployment, deployment.stage.qq.private(ALICE, "say before")).await;
    deployment.database(Postgres::crash).await;
    let stage = &deployment.stage;
    stage.qq.private(ALICE, "say during");
    for name in ["a", "b"] {
        eventually(async || deployment.health(name).await.filter(|(status, _)| *status == 503))
            .await;
    }
    assert_eq!(stage.model.requests().len(), 1);

    deployment.database(Postgres::resume).await;
    deployment.wait_until_healthy().await;
    stage.qq.private(ALICE, "say after");
    assert_eq!(stage.replies(3).await, ["re before", "re during", "re after"]);
}

#[tokio::test]
async fn a_store_is_backed_up_while_it_runs_and_copied_there_and_back() {
    let Some(mut deployment) = first_node(|_| ()).await else { return };
    let stage = deployment.stage.clone();
    let backup = stage.path("backup.db").display().to_string();
    let file = stage.path("copy.db").display().to_string();
    outcome(&deployment, stage.qq.private(ALICE, "say 记住")).await;
    stage.run(&["store", "backup", &backup]).await.expect(0, &["1  events", "match"]);
    stage.run(&["store", "backup", &backup]).await.expect(1, &["exists already"]);
    stage.run(&["store", "copy", &file]).await.expect(1, &["stop it first"]);
    assert!(!fs::exists(&file).unwrap());
    deployment.stop("a").await;

    let url = deployment.database(Postgres::database).await;
    stage.run(&["store", "copy", &file]).await.expect(0, &["1  events"]);
    stage.run(&["store", "copy", &url, "--from", &file]).await.expect(0, &["1  events"]);
    stage.run(&["store", "copy", &url, "--from", &backup]).await.expect(1, &["empty"]);
    let journal = async |store: SqlStore| store.journal(&Filter::default(), 10).await.unwrap();
    let original = journal(deployment.store().await).await;
    assert_eq!(journal(SqlStore::open(backup.as_ref()).unwrap()).await, original);
    assert_eq!(journal(SqlStore::connect(&url).await.unwrap()).await, original);

    let mut config = stage.config.clone();
    config["gateway"]["store"] = url.into();
    deployment.spawn("b", config);
    deployment.wait_until_healthy().await;
    stage.qq.private(ALICE, "say again");
    assert_eq!(stage.replies(2).await, ["re 记住", "re again"]);
    assert!(last_turn(&stage).text().contains("re 记住"));
}

#[tokio::test]
async fn a_backlog_longer_than_a_page_holds_up_no_other_chat() {
    let Some(deployment) = pair().await else { return };
    let store = deployment.store().await;
    let stuck = store.open_jobs().await.unwrap().remove(0);
    let stuck = store.record(stuck.id).await.unwrap().unwrap().job;
    let ids = Ids::after(stuck.id);
    let mut batch = Batch::default();
    for number in 0..1200 {
        let message = Message::new(format!("queued{number}"), vec![Segment::text("later")]);
        let event = Event::new(
            stuck.event.address.clone(),
            stuck.event.sender.clone(),
            stuck.event.at,
            message,
        );
        let mut job = Job::new(ids.next(stuck.id.time()), event);
        job.agent = stuck.agent.clone();
        job.session = stuck.session.clone();
        batch.accept(job, Vec::new());
    }
    store.commit(batch.into()).await.unwrap();

    for (word, count) in ["one", "two", "three"].into_iter().zip(1..) {
        deployment.stage.qq.private(ALICE, word);
        assert_eq!(deployment.stage.replies(count).await[count - 1], format!("re {word}"));
    }
}
