use std::{io::Seek, sync::Arc, time::Duration};

use claw_binding::{
    BindError, Builder, Callback, CallbackError, Decision, Dispatcher, Outcome, Question, Router,
    store::MemoryStore,
};
use claw_protocol::{Address, Event, Message, Payload, Quote, Reaction, Segment, Sender};
use jiff::Timestamp;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep},
};

/// An error whose own text leaves out its cause.
#[derive(Debug, thiserror::Error)]
#[error("cannot deploy")]
struct DeployError(#[source] std::io::Error);

pub(crate) fn group() -> Address {
    "onebot:default:group:300001".parse().unwrap()
}

pub(crate) fn question() -> Question {
    Question::new([("✅", "yes"), ("❌", "no")]).unwrap()
}

pub(crate) fn approve(id: &str, user: &str) -> Event {
    event(user, Reaction::new(id, "✅"))
}

fn event(user: &str, payload: impl Into<Payload>) -> Event {
    Event::new(group(), Sender::new(user, ""), Timestamp::UNIX_EPOCH, payload)
}

pub(crate) fn builder(store: MemoryStore) -> Builder {
    let began = Instant::now();
    Router::builder(store)
        .clock(move || Timestamp::UNIX_EPOCH + began.elapsed())
        .on("ok", async |_| Ok(()))
}

/// Registers the callback `note`, which sends each decision to the returned channel.
fn with_recorder(builder: Builder) -> (Builder, mpsc::Receiver<Decision>) {
    let (sender, calls) = mpsc::channel(8);
    let note = move |call: claw_binding::Call| {
        let sender = sender.clone();
        async move { Ok(sender.send(call.decision).await?) }
    };
    (builder.on("note", note), calls)
}

async fn outcome_of(dispatcher: &Dispatcher, event: Event) -> String {
    match dispatcher.dispatch(&event).await.unwrap() {
        Outcome::Decided { decision, callback: Ok(()) } => decision.to_string(),
        Outcome::Ignored(reason) => reason.to_string(),
        other => format!("{other:?}"),
    }
}

#[tokio::test]
async fn the_memory_store_conforms() {
    claw_testkit::conformance::binding(async || {
        let store = MemoryStore::new();
        [store.clone(), store]
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_bad_callback_harms_nothing_else() {
    let (router, dispatcher) = builder(MemoryStore::new())
        .on("wraps", async |_| Err(DeployError(std::io::Error::other("no disk")).into()))
        .on("fails", async |_| Err("no disk".into()))
        .on("panics", async |_| panic!("oops"))
        .on("hangs", |_| std::future::pending())
        .start();
    for (name, expected) in [
        ("fails", Err(CallbackError::Failed("no disk".into()))),
        ("wraps", Err(CallbackError::Failed("cannot deploy: no disk".into()))),
        ("panics", Err(CallbackError::Panicked("oops".into()))),
        ("hangs", Err(CallbackError::TooSlow)),
        ("ok", Ok(())),
    ] {
        router.bind(&group().message(name), question(), name).await.unwrap();
        let outcome = dispatcher.dispatch(&approve(name, "mei")).await.unwrap();
        assert!(matches!(outcome, Outcome::Decided { callback, .. } if callback == expected));
        assert_eq!(outcome_of(&dispatcher, approve(name, "mei")).await, "closed");
    }
}

#[tokio::test(start_paused = true)]
async fn time_outs_fire_in_the_background_whatever_others_do() {
    let bad = builder(MemoryStore::new())
        .on("panics", async |_| panic!("oops"))
        .on("hangs", |_| std::future::pending());
    let (builder, mut calls) = with_recorder(bad);
    let (router, dispatcher) = builder.start();
    let began = Instant::now();
    for (name, ttl) in [("panics", 1), ("hangs", 1), ("note", 5)] {
        let question = question().ttl(Duration::from_secs(ttl));
        router.bind(&group().message(name), question, name).await.unwrap();
    }
    assert_eq!(calls.recv().await, Some(Decision::TimedOut));
    assert_eq!(began.elapsed().as_secs(), 5);
    dispatcher.shutdown().await;
    assert_eq!(began.elapsed().as_secs(), 1 + Callback::TIME_LIMIT.as_secs());
}

#[tokio::test(start_paused = true)]
async fn time_outs_past_the_limit_wait_their_turn() {
    let (builder, mut calls) = with_recorder(builder(MemoryStore::new()));
    let (router, _dispatcher) = builder.on("hangs", |_| std::future::pending()).start();
    let began = Instant::now();
    let after = |seconds| question().ttl(Duration::from_secs(seconds));
    for id in 0..Dispatcher::MAX_TIME_OUTS {
        router.bind(&group().message(id.to_string()), after(1), "hangs").await.unwrap();
    }
    router.bind(&group().message("last"), after(2), "note").await.unwrap();
    assert_eq!(calls.recv().await, Some(Decision::TimedOut));
    assert_eq!(began.elapsed().as_secs(), 1 + Callback::TIME_LIMIT.as_secs());
}

#[tokio::test(start_paused = true)]
async fn an_instance_leaves_a_callback_that_it_lacks_to_the_others() {
    let store = MemoryStore::new();
    let (_, old) = builder(store.clone()).start();
    let (builder, mut calls) = with_recorder(builder(store));
    let (router, _new) = builder.start();
    router.bind(&group().message("1"), question(), "note").await.unwrap();
    assert_eq!(outcome_of(&old, approve("1", "mei")).await, "unknown_callback");
    assert_eq!(calls.recv().await, Some(Decision::TimedOut));
}

#[tokio::test(start_paused = true)]
async fn a_callback_may_ask_the_next_question() {
    let (router, dispatcher) = builder(MemoryStore::new())
        .on("again", async |call| {
            call.router.bind(&call.message, question(), "ok").await?;
            Ok(())
        })
        .start();
    router.bind(&group().message("1"), question(), "again").await.unwrap();
    assert_eq!(outcome_of(&dispatcher, approve("1", "mei")).await, "yes by mei");
    assert_eq!(outcome_of(&dispatcher, approve("1", "bo")).await, "yes by bo");
}

#[tokio::test(start_paused = true)]
async fn a_predicate_says_who_may_answer_and_no_bot_may() {
    let (router, dispatcher) = builder(MemoryStore::new())
        .bot(group().account, "10001")
        .predicate("admin", |user, _| {
            assert_ne!(user.as_str(), "crash");
            user.as_str() != "bo"
        })
        .start();
    router.bind(&group().message("1"), question().only_if("admin"), "ok").await.unwrap();
    let mut own = approve("1", "10002");
    own.self_id = Some("10002".into());
    let mut other = approve("1", "10003");
    other.sender.is_bot = true;
    for (event, expected) in [
        (approve("1", "10001"), "own_reaction"),
        (own, "own_reaction"),
        (other, "from_bot"),
        (approve("1", "bo"), "not_allowed"),
        (approve("1", "crash"), "not_allowed"),
        (approve("1", "mei"), "yes by mei"),
    ] {
        assert_eq!(outcome_of(&dispatcher, event).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_may_type_a_choice() {
    let (router, dispatcher) = builder(MemoryStore::new()).start();
    router.bind(&group().message("1"), question(), "ok").await.unwrap();
    for (quote, text, expected) in [
        (None, "2", "no_binding"),
        (Some("9"), "2", "no_binding"),
        (Some("1"), "why 2?", "not_a_choice"),
        (Some("1"), " 2", "no by mei"),
    ] {
        let mention = Segment::Mention { user: "10001".into(), name: None };
        let mut message = Message::new("2", vec![mention, Segment::text(text)]);
        message.quote = quote.map(Quote::new);
        assert_eq!(outcome_of(&dispatcher, event("mei", message)).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_binding_that_could_never_fire_is_refused() {
    let (router, _dispatcher) = builder(MemoryStore::new()).start();
    let message = group().message("1");
    let refusal =
        async |question, callback| router.bind(&message, question, callback).await.unwrap_err();
    let long = Callback::new("ok").context("x".repeat(Callback::MAX_CONTEXT_BYTES + 1));
    assert!(matches!(refusal(question(), long).await, BindError::ContextTooLong));
    assert!(matches!(refusal(question(), "ko".into()).await, BindError::UnknownCallback(_)));
    let unknown = refusal(question().only_if("admin"), "ok".into()).await;
    assert!(matches!(unknown, BindError::UnknownPredicate(_)));
}

#[tokio::test(start_paused = true)]
async fn each_step_logs_one_line() {
    let file = Arc::new(tempfile::tempfile().unwrap());
    // With a single subscriber, `tracing` lets another test's thread switch a log line off for all.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let log = tracing_subscriber::fmt().with_writer(file.clone()).with_ansi(false);
    let _log = tracing::subscriber::set_default(log.finish());

    let (router, dispatcher) = builder(MemoryStore::new()).start();
    router.bind(&group().message("1"), question().only(["mei"]), "ok").await.unwrap();
    for event in [approve("1", "line\nbreak"), approve("1", "mei"), approve("2", "mei")] {
        outcome_of(&dispatcher, event).await;
    }
    sleep(Question::DEFAULT_TTL * 2).await;

    (&*file).rewind().unwrap();
    let log = std::io::read_to_string(&*file).unwrap();
    let expected = [
        ("binding bound", r#"message_id="1" callback="ok""#),
        ("answer ignored", "reason=not_allowed"),
        ("answer matched", r#"user="mei" emoji="✅""#),
        ("binding consumed", r#"decision="yes by mei""#),
        ("answer held", "reason=no_binding"),
    ];
    assert_eq!(log.lines().count(), expected.len(), "{log}");
    for (line, (step, detail)) in log.lines().zip(expected) {
        assert!(line.contains(step) && line.contains(detail), "{line}");
    }
}
