//! Recall, memory isolation, `/forget` and external memory services.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use claw_memory::{Backend, Embedder, Exchange, Hit, Isolation, Memory, MemoryError, Purpose};
use claw_store::Store as _;
use claw_testkit::Stage;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::secs;

/// A memory service whose searches never finish while it is down.
#[derive(Default)]
struct Service {
    is_down: Mutex<bool>,
    tried: Mutex<Vec<Exchange>>,
    queries: Mutex<Vec<String>>,
}

#[async_trait]
impl Backend for Service {
    async fn record(&self, exchange: &Exchange) -> Result<(), MemoryError> {
        self.tried.lock().unwrap().push(exchange.clone());
        if *self.is_down.lock().unwrap() {
            Err(MemoryError::Backend("down".into()))
        } else {
            Ok(())
        }
    }

    async fn search(&self, query: &str, _: usize) -> Result<Vec<Hit>, MemoryError> {
        self.queries.lock().unwrap().push(query.into());
        if *self.is_down.lock().unwrap() {
            std::future::pending::<()>().await;
        }
        Ok(vec![Hit::new(Memory::new("1", "from the service"), 1.0)])
    }
}

/// An embedder that always fails.
struct Broken;

#[async_trait]
impl Embedder for Broken {
    fn name(&self) -> &str {
        "broken"
    }

    async fn embed(&self, _: &[String], _: Purpose) -> Result<Vec<Vec<f32>>, MemoryError> {
        Err(MemoryError::Embedder("no model".into()))
    }
}

#[tokio::test(start_paused = true)]
async fn what_left_the_window_is_recalled_once_and_never_written_back() {
    let stage = Stage::start(|_| ()).await;
    for words in ["我家的猫叫年糕，对三文鱼过敏", "猫对什么过敏？"] {
        stage.outcome(stage.private("mei", words).await).await;
    }
    assert!(!stage.model.last().text().contains("[recalled"));
    sleep(secs(1)).await;
    for words in ["/new", "猫对什么过敏来着？"] {
        stage.outcome(stage.private("mei", words).await).await;
    }
    assert!(
        stage
            .model
            .last()
            .newest()
            .contains("[recalled 2027-01-04 10:00] \"name of mei\": \"我家的猫叫年糕")
    );
    let log = stage.store.log(&"main:test:default:private:mei".into(), 0, 99).await.unwrap();
    assert!(log.iter().all(|logged| !logged.entry.text().contains("[recalled")));
}

#[tokio::test(start_paused = true)]
async fn each_isolation_shares_what_it_says_in_the_index_and_the_notebook() {
    for (isolation, expected) in [
        (Isolation::Private, [(true, false), (true, false), (true, true)]),
        (Isolation::Chat, [(false, false), (false, false), (false, true)]),
        (Isolation::None, [(true, true); 3]),
    ] {
        let stage =
            Stage::start(|config| config.agents[0].settings.memory.isolation = isolation).await;
        stage.model.call_on("note", "remember", json!({"text": "fact 27182"}));
        stage.outcome(stage.group("g", "lin", "@bot note: the salary band is wide").await).await;
        stage.model.call_on("note", "remember", json!({"text": "fact 31415"}));
        stage.private("mei", "note: my salary is secret").await;
        stage.outcome(stage.private("mei", "/new").await).await;
        stage.model.script(|_| "ok");
        sleep(secs(1)).await;
        for (place, expected) in ["group", "bo", "mei"].into_iter().zip(expected) {
            let question = match place {
                "group" => stage.group("h", "mei", "@bot salary?").await,
                user => stage.private(user, "salary?").await,
            };
            stage.outcome(question).await;
            let asked = stage.model.last();
            assert_eq!(
                (asked.newest().contains("band is wide"), asked.newest().contains("is secret")),
                expected,
                "{isolation:?} {place}"
            );
            assert_eq!(
                (asked.system.contains("27182"), asked.system.contains("31415")),
                expected,
                "{isolation:?} {place}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn forget_erases_the_log_the_journal_the_index_and_the_notebook() {
    let mut stage = Stage::start(|_| ()).await;
    stage.model.call_on("salary is", "remember", json!({"text": "salary 31415"}));
    let told = stage.private("mei", "my salary is 31415").await;
    stage.private("meili", "my salary is 27182").await;
    stage.private("mei", "/forget").await;
    stage.model.call_on("salary?", "recall", json!({"query": "salary"}));
    for _ in 0..2 {
        stage.outcome(stage.private("mei", "my salary?").await).await;
        assert!(!stage.model.last().text().contains("31415"));
        stage.crash(secs(1)).await;
    }
    assert!(!format!("{:?}", stage.explain(&told).await).contains("31415"));
    stage.outcome(stage.private("meili", "my salary?").await).await;
    assert!(stage.model.last().text().contains("27182"));
}

#[tokio::test(start_paused = true)]
async fn a_failing_embedder_leaves_word_search_working_and_says_so() {
    let stage =
        Stage::start(|config| _ = config.embedders.insert("main".into(), Arc::new(Broken))).await;
    stage.outcome(stage.group("g", "mei", "@bot the launch is on Friday").await).await;
    assert_eq!(
        stage.outcome(stage.group("h", "lin", "@bot when is the launch?").await).await,
        "replied"
    );
    assert!(stage.model.last().newest().contains("on Friday"));
    assert!(stage.engine.health().memory_errors["main/embeddings"].contains("no model"));
}

#[tokio::test(start_paused = true)]
async fn a_backend_gets_only_shared_talk_the_same_at_each_try_and_delays_no_reply_long() {
    let service = Arc::new(Service { is_down: true.into(), ..Service::default() });
    let mut stage = Stage::start(|config| {
        config.backends.insert("main".into(), service.clone());
        config.agents[0].settings.memory.batch_rounds = 1;
    })
    .await;
    let began = Instant::now();
    stage.private("mei", "private words").await;
    assert_eq!(stage.outcome(stage.group("g", "mei", "@bot public words").await).await, "replied");
    assert!(began.elapsed() < secs(2));
    assert!(stage.engine.health().memory_errors.contains_key("main/backend"));
    stage.crash(secs(60)).await;
    sleep(secs(60)).await;
    *service.is_down.lock().unwrap() = false;
    sleep(secs(3600)).await;
    let tried = service.tried.lock().unwrap().clone();
    assert!((3..12).contains(&tried.len()));
    assert!(tried.iter().all(|exchange| *exchange == tried[0]));
    assert!(tried[0].utterances[0].text.ends_with("public words"));
    assert!(stage.engine.health().memory_errors.is_empty());

    stage.outcome(stage.group("g", "mei", "@bot again").await).await;
    assert!(stage.model.last().newest().contains("from the service"));
    assert!(service.queries.lock().unwrap().iter().all(|query| !query.contains("private")));
}

#[tokio::test(start_paused = true)]
async fn a_message_comes_with_as_many_recalled_lines_as_the_config_says() {
    for (configured, expected) in [(None, 4), (Some(0), 0), (Some(7), 7)] {
        let stage = Stage::start(|config| {
            let lines = &mut config.agents[0].settings.memory.recalled_lines;
            *lines = configured.unwrap_or(*lines);
        })
        .await;
        stage.model.script(|_| "ok");
        for number in 0..8 {
            stage.outcome(stage.group("g", "mei", &format!("@bot oolong {number}")).await).await;
        }
        stage.outcome(stage.private("lin", "which oolong?").await).await;
        assert_eq!(stage.model.last().newest().matches("[recalled from ").count(), expected);
    }
}
