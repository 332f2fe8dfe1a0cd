//! What happens past each limit.

use std::{future::pending, sync::Arc};

use async_trait::async_trait;
use claw_agent::{
    QueueMode,
    cron::{self, CronJob, When},
};
use claw_llm::Failure;
use claw_protocol::{
    Chat, Draft, Media, MediaKind, Message, MessageId, Quote, Reaction, Segment, Sender,
    adapter::{Adapter, CallError, Capabilities, Inbox, SendError},
    transcript::Entry,
};
use claw_store::{Batch, Id, Store as _, Timer};
use claw_testkit::{Assurance, Mishap, Reply, Stage};
use futures::future::BoxFuture;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{Probe, secs};

/// An adapter that receives and sends, and never finishes anything else.
struct Stuck(Arc<dyn Adapter>);

#[async_trait]
impl Adapter for Stuck {
    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    async fn run(&self, inbox: Arc<dyn Inbox>, _: BoxFuture<'static, ()>) {
        self.0.run(inbox, Box::pin(pending())).await;
    }

    async fn send(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<Option<MessageId>, SendError> {
        self.0.send(chat, draft, key).await
    }

    async fn complete(&self, _: &Chat, _: &mut Message) -> Result<(), CallError> {
        pending().await
    }

    async fn download(&self, _: &Chat, _: &Media, _: u64) -> Result<Vec<u8>, CallError> {
        pending().await
    }
}

fn write(stage: &Stage, path: &str, bytes: usize) {
    let path = stage.workspace().join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, "x".repeat(bytes)).unwrap();
}

fn job(stage: &Stage, user: &str, when: &When) -> CronJob {
    let address = format!("test:default:private:{user}").parse().unwrap();
    CronJob::new(
        "main".into(),
        address,
        Sender::new(user, ""),
        "stretch",
        when,
        "UTC",
        stage.clock.now(),
    )
    .unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_call_that_passes_a_limit_is_refused_in_words() {
    let received = "received/test.default.private.admin/big";
    for (tool, arguments, calls, refusal) in [
        ("probe", json!({}), 33, "at most 32 calls"),
        ("message", json!({"files": vec!["a"; 11]}), 1, "at most 10 files"),
        ("message", json!({"files": [received]}), 1, "larger than"),
        ("remember", json!({"text": "x".repeat(1001)}), 1, "to 1000 bytes"),
        ("remember", json!({"text": "x".repeat(1000)}), 11, "at most 10 in one turn"),
        (
            "ask",
            json!({"question": "?", "options": {"✅": "yes"}, "ttl_s": 604_801}),
            1,
            "to 604800",
        ),
        (
            "cron",
            json!({"action": "add", "in_s": 5, "prompt": "x".repeat(4001)}),
            1,
            "to 4000 bytes",
        ),
    ] {
        let stage = Stage::start(|config| Probe::new().offer(config)).await;
        if arguments["files"][0] == received {
            write(&stage, &format!("files/{received}"), (20 << 20) + 1);
        }
        let round = (0..calls).fold(Reply::from(""), |reply, _| reply.and_call(tool, &arguments));
        stage
            .model
            .script(move |asked| if asked.follows_tool() { "ok".into() } else { round.clone() });
        assert_eq!(stage.outcome(stage.private("admin", "go").await).await, "replied");
        let results = stage.model.last().newest();
        assert!(results.contains(refusal), "{results}");
        assert_eq!(results.matches("error: ").count(), 1, "{results}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_eleventh_attachment_is_named_but_not_fetched() {
    let stage = Stage::start(|_| ()).await;
    let image = |_| stage.platform.upload(MediaKind::Image, "a.png", claw_testkit::PNG.into());
    let id = crate::post(&stage, Chat::private("mei"), "mei", (0..11).map(image).collect()).await;
    let asked = stage.model.last();
    assert_eq!((asked.images(), stage.platform.downloads()), (10, 10));
    assert_eq!(asked.newest().matches("[image: received/").count(), 11);
    assert!(asked.newest().contains("only the first 10 attachments"));
    assert!(format!("{:?}", stage.explain(&id).await).contains("only the first 10 attachments"));
}

#[tokio::test(start_paused = true)]
async fn what_is_shown_beside_a_message_is_cut_with_a_mark() {
    let stage = Stage::start(|_| ()).await;
    stage.group("g", "lin", &"x".repeat(1001)).await;
    let mut message = stage.platform.message(vec![Segment::mention("bot")]);
    let mut quote = Quote::new("earlier");
    quote.sender = Some(Sender::new("lin", "n".repeat(82)));
    quote.segments = vec![Segment::text("q".repeat(4003))];
    message.quote = Some(quote);
    stage.outcome(stage.deliver(Chat::group("g"), "mei", message).await).await;
    let shown = stage.model.last().newest();
    for mark in ["x[… 1 bytes cut …]x", "n[… 2 bytes cut …]n", "q[… 3 bytes cut …]q"] {
        assert!(shown.contains(mark), "{mark}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_message_is_cut_for_the_index_and_for_the_note_taker() {
    let stage = Stage::start(|config| config.agents[0].settings.memory.batch_rounds = 1).await;
    let half = "filler ".repeat(4000);
    stage
        .outcome(stage.group("g", "mei", &format!("@bot walrus {half}narwhal {half}")).await)
        .await;
    let notes = stage.scribe.last().newest();
    assert!(notes.len() < 25 << 10, "{}", notes.len());
    assert!(notes.contains("bytes cut"), "{}", notes.len());
    for (word, is_found) in [("narwhal", false), ("walrus", true)] {
        stage.outcome(stage.private("lin", word).await).await;
        let shown = stage.model.last().newest();
        assert!(shown.len() < 4500, "{shown}");
        assert_eq!(shown.contains("bytes cut"), is_found, "{shown}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_is_shortened_only_five_times() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|_| Reply::error(Failure::Overflow, "too long"));
    let message = stage.private("mei", &"x".repeat(50_000)).await;
    assert_eq!(stage.outcome(message).await, "failed (model_error)");
    // After that the cause is looked for elsewhere, starting again from the whole message.
    let sizes: Vec<_> = stage.model.requests().iter().map(|asked| asked.newest().len()).collect();
    assert_eq!(sizes.len(), 8, "{sizes:?}");
    assert!(sizes[..6].is_sorted_by(|a, b| a > b), "{sizes:?}");
    assert!(sizes[6] > sizes[5], "{sizes:?}");
}

#[tokio::test(start_paused = true)]
async fn one_turn_collects_only_twenty_more_messages() {
    let stage = Stage::start(|config| config.accounts[0].policy.queue = QueueMode::Collect).await;
    stage.model.script(|_| Reply::from("ok").after(10));
    stage.private("mei", "first").await;
    stage.model.asked(1).await;
    for number in 0..22 {
        stage.private("mei", &format!("more {number}")).await;
    }
    stage.engine.drain().await;
    let requests = stage.model.requests();
    let collected: Vec<_> =
        requests.iter().map(|asked| asked.newest().matches("more").count()).collect();
    assert_eq!(collected, [0, 21, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_part_without_a_receipt_is_given_up() {
    let lost = |count| vec![Mishap::Fails(SendError::Unconfirmed("timed out".into())); count];
    for (assurance, mishaps, outcome) in [
        (Assurance::Idempotency, lost(2), "replied"),
        (Assurance::Idempotency, lost(3), "unconfirmed"),
        (Assurance::History, lost(3), "failed (send_failed)"),
        (Assurance::Neither, vec![Mishap::DelaysReceipt(secs(901))], "unconfirmed"),
    ] {
        let stage = Stage::start(|_| ()).await;
        stage.platform.set_assurance(assurance);
        stage.platform.plan(mishaps);
        assert_eq!(stage.outcome(stage.private("mei", "hi").await).await, outcome, "{assurance:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_twenty_people_are_told_that_a_question_has_expired() {
    let stage = Stage::start(|_| ()).await;
    stage.model.call_on("do it", "ask", json!({"question": "Deploy?", "options": {"✅": "yes"}}));
    stage.group("g", "mei", "@bot do it").await;
    let question = stage.platform.said("Deploy?").await.id;
    sleep(secs(301)).await;
    for user in 0..21 {
        let outcome =
            stage.react("g", &user.to_string(), Reaction::new(question.clone(), "✅")).await;
        assert_eq!(outcome, "ignored (expired)");
    }
    stage.engine.drain().await;
    assert_eq!(
        stage.platform.texts().iter().filter(|text| text.contains("has expired")).count(),
        20
    );
}

#[tokio::test(start_paused = true)]
async fn tasks_are_capped_in_all_and_a_long_report_is_cut() {
    let admins: Vec<_> = (0..33).map(|number| format!("admin{number}")).collect();
    let stage = Stage::start(|config| {
        config.accounts[0].policy.admins = admins.iter().map(|id| id.as_str().into()).collect()
    })
    .await;
    stage.model.script(|asked| match asked.newest() {
        _ if asked.system.starts_with("You are a subagent") => {
            Reply::call("nothing", "{}").after(600)
        }
        text if text.ends_with("go") => Reply::call("spawn", json!({"task": "count"})),
        _ => "ok".into(),
    });
    for (admin, count) in admins.iter().zip(1..) {
        stage.private(admin, "go").await;
        sleep(secs(1)).await;
        assert_eq!(
            stage
                .model
                .requests()
                .iter()
                .any(|asked| asked.newest().contains("32 tasks run in all")),
            count > 32
        );
    }
    stage.model.script(|asked| {
        if asked.system.starts_with("You are a subagent") {
            "x".repeat((16 << 10) + 7)
        } else {
            "ok".into()
        }
    });
    stage.engine.drain().await;
    assert!(stage.model.last().newest().contains("[… 7 bytes cut …]"));
}

#[tokio::test(start_paused = true)]
async fn a_scheduled_job_past_the_gateways_limit_is_refused() {
    let stage = Stage::start(|_| ()).await;
    let later = When::In(secs(9999));
    cron::add(&*stage.store, job(&stage, "mei", &later)).await.unwrap();
    let timer = stage.store.timers("job:", 1).await.unwrap().remove(0);
    let mut batch = Batch::default();
    for number in 1..2000 {
        batch.set_timer(Timer { key: format!("job:{number}"), ..timer.clone() });
    }
    stage.store.commit(batch.into()).await.unwrap();
    let refusal = cron::add(&*stage.store, job(&stage, "lin", &later)).await.unwrap_err();
    assert!(refusal.to_string().contains("all chats 2000"));
}

#[tokio::test(start_paused = true)]
async fn a_recurring_job_does_not_pile_up_behind_a_dead_connection() {
    let stage = Stage::start(|_| ()).await;
    stage.platform.set_connected(false);
    cron::add(&*stage.store, job(&stage, "mei", &When::Expr("* * * * *".into()))).await.unwrap();
    stage.engine.scan().await.unwrap();
    sleep(secs(55 * 60)).await;
    assert_eq!(stage.model.requests().len(), 50);
}

#[tokio::test(start_paused = true)]
async fn an_adapter_that_is_stuck_holds_up_neither_turns_nor_a_stop() {
    let stage = Stage::start(|config| {
        config.accounts[0].adapter = Arc::new(Stuck(config.accounts[0].adapter.clone()))
    })
    .await;
    let began = Instant::now();
    let mut ids = Vec::new();
    for user in (0..9).map(|user| user.to_string()) {
        let file = stage.platform.upload(MediaKind::File, "a", Vec::new());
        ids.push(
            stage.deliver(Chat::private(&*user), &user, stage.platform.message(vec![file])).await,
        );
    }
    // The ninth download begins when one of the first eight has timed out.
    sleep(secs(15 + 120 + 1)).await;
    assert_eq!(stage.platform.sent().len(), 8);
    stage.engine.drain().await;
    for id in ids {
        let record = format!("{:?}", stage.explain(&id).await);
        assert!(record.contains("fetched in time"), "{record}");
        assert!(record.contains("deadline has elapsed"), "{record}");
    }
    stage.engine.shutdown(secs(30)).await;
    assert_eq!(began.elapsed().as_secs(), 15 + 2 * 120 + 5);
}

#[tokio::test(start_paused = true)]
async fn a_chat_is_recent_for_a_week() {
    let mut stage = Stage::start(|_| ()).await;
    stage.outcome(stage.private("mei", "hi").await).await;
    for (days, chats) in [(6, 1), (2, 0)] {
        stage.crash(secs(days * 86_400)).await;
        assert_eq!(stage.platform.inbox().await.recent_chats(9).await.unwrap().len(), chats);
    }
}

#[tokio::test(start_paused = true)]
async fn why_looks_back_only_so_far() {
    for (others, is_found) in [(99, true), (100, false)] {
        let stage = Stage::start(|_| ()).await;
        for user in ["mei"].into_iter().chain(vec!["lin"; others]) {
            stage.group("g", user, "hello").await;
        }
        stage.outcome(stage.group("g", "mei", "@bot /why").await).await;
        assert_eq!(stage.platform.texts()[0].contains("not_mentioned"), is_found);
    }
}

#[tokio::test(start_paused = true)]
async fn notes_are_taken_of_only_so_many_entries_at_a_time() {
    let stage = Stage::start(|config| config.agents[0].settings.memory.batch_rounds = 1).await;
    let mut batch = Batch::default();
    let request = Id::at(stage.clock.now());
    for position in 0..402 {
        let entry = if position % 2 == 0 { Entry::user("ping") } else { Entry::assistant("pong") };
        batch.log("main:test:default:private:mei".into(), position, request, entry);
    }
    stage.store.commit(batch.into()).await.unwrap();
    stage.outcome(stage.private("mei", "hi").await).await;
    let requests = stage.scribe.requests();
    let rounds: Vec<_> =
        requests.iter().map(|asked| asked.newest().matches("pong").count()).collect();
    assert_eq!(rounds, [200, 1]);
}

#[tokio::test(start_paused = true)]
async fn the_notes_of_a_fifth_chat_wait() {
    let stage = Stage::start(|config| config.agents[0].settings.memory.batch_rounds = 1).await;
    let notes = json!({"history": "noted", "memory": ""});
    stage.scribe.script(move |_| Reply::call("save_notes", &notes).after(60));
    for user in 0..5 {
        stage.private(&user.to_string(), "hi").await;
    }
    sleep(secs(59)).await;
    assert_eq!(stage.platform.sent().len(), 5);
    assert_eq!(stage.scribe.requests().len(), 4);
    stage.engine.drain().await;
    assert_eq!(stage.scribe.requests().len(), 5);
}
