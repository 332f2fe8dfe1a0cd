//! What a binding [`Store`] must do, seen through two routers that share it.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicI64, Ordering::SeqCst},
};

use claw_binding::{
    BindError, Callback, Dispatcher, Ignored, Outcome, Question, Router,
    anchor::{Level, Line},
    store::{MAX_HELD_MESSAGES, Store},
};
use claw_protocol::{Address, Event, Reaction, Sender};
use futures::future::{join, join_all};
use jiff::Timestamp;

/// Checks a binding [`Store`]. Before each check, `empty` is called for two handles on one new, empty store, as two
/// instances would have.
pub async fn binding<S: Store>(empty: impl AsyncFn() -> [S; 2]) {
    let pair = async || Pair::new(empty().await);
    an_answer_reaches_either_instance(pair().await).await;
    a_race_for_one_reaction_calls_back_once(pair().await).await;
    a_time_out_fires_once(pair().await).await;
    no_vote_is_lost_in_a_race(pair().await).await;
    an_early_reaction_counts_for_five_seconds(pair().await).await;
    a_reaction_that_races_its_bind_counts(pair().await).await;
    early_reactions_are_bounded(pair().await).await;
    a_late_reaction_does_not_answer_the_next_question(pair().await).await;
    a_key_carries_its_whole_scope(pair().await).await;
    recent_lines_are_shared(pair().await).await;
}

/// Two instances that share one store and one clock.
struct Pair {
    routers: [Router; 2],
    dispatchers: [Dispatcher; 2],
    /// The clock, in seconds from the start of the check.
    second: Arc<AtomicI64>,
    calls: Arc<Mutex<Vec<String>>>,
}

impl Pair {
    fn new(stores: [impl Store; 2]) -> Self {
        let second = Arc::new(AtomicI64::new(0));
        let calls = Arc::new(Mutex::new(Vec::new()));
        let [(a, to_a), (b, to_b)] = stores.map(|store| {
            let second = second.clone();
            let calls = calls.clone();
            Router::builder(store)
                .clock(move || time(second.load(SeqCst)))
                .on("note", move |call| {
                    let context = call.context.unwrap_or_default();
                    let note = format!("{context}{}: {}", call.message.id, call.decision);
                    calls.lock().unwrap().push(note);
                    async { Ok(()) }
                })
                .start()
        });
        Self { routers: [a, b], dispatchers: [to_a, to_b], second, calls }
    }

    async fn bind(&self, on: usize, id: usize, question: Question) -> Vec<Outcome> {
        let message = group().message(id.to_string());
        self.routers[on].bind(&message, question, "note").await.unwrap()
    }

    async fn react(&self, on: usize, id: usize, user: &str, emoji: &str) -> Outcome {
        let reaction = Reaction::new(id.to_string(), emoji);
        let at = time(self.second.load(SeqCst));
        let event = Event::new(group(), Sender::new(user, ""), at, reaction);
        self.dispatchers[on].dispatch(&event).await.unwrap()
    }

    async fn sweep_at(&self, second: i64) {
        self.second.store(second, SeqCst);
        let (a, b) = join(self.dispatchers[0].sweep(), self.dispatchers[1].sweep()).await;
        a.and(b).unwrap();
    }

    /// Returns the callbacks that have run since the last call of this method, sorted.
    fn calls(&self) -> Vec<String> {
        let mut calls = std::mem::take(&mut *self.calls.lock().unwrap());
        calls.sort();
        calls
    }
}

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn group() -> Address {
    "test:default:group:300001".parse().unwrap()
}

fn question() -> Question {
    Question::new([("✅", "yes"), ("❌", "no")]).unwrap()
}

async fn an_answer_reaches_either_instance(pair: Pair) {
    let message = group().message("1");
    let callback = Callback::new("note").context("部署 ");
    pair.routers[0].bind(&message, question().only(["mei"]), callback).await.unwrap();
    let again = pair.routers[1].bind(&message, question(), "note").await;
    assert!(matches!(again, Err(BindError::AlreadyBound)), "{again:?}");

    assert_eq!(pair.react(1, 1, "bo", "✅").await, Outcome::Ignored(Ignored::NotAllowed));
    assert_eq!(pair.react(1, 1, "mei", "🎉").await, Outcome::Ignored(Ignored::NotAChoice));
    pair.react(1, 1, "mei", "❌").await;
    pair.sweep_at(300).await;
    assert_eq!(pair.calls(), ["部署 1: no by mei"]);
}

async fn a_race_for_one_reaction_calls_back_once(pair: Pair) {
    for id in 0..100 {
        pair.bind(id % 2, id, question()).await;
        let (a, b) = join(pair.react(0, id, "mei", "✅"), pair.react(1, id, "mei", "✅")).await;
        assert!([a, b].contains(&Outcome::Ignored(Ignored::Closed)));
        assert_eq!(pair.calls(), [format!("{id}: yes by mei")]);
    }
}

async fn a_time_out_fires_once(pair: Pair) {
    // These are more questions than a sweep reads from the store at once.
    let ids = 1000..2100;
    for id in ids.clone().chain([1]) {
        pair.bind(id % 2, id, question()).await;
    }
    assert!(pair.routers[0].cancel(&group().message("1")).await.unwrap());
    pair.sweep_at(299).await;
    assert_eq!(pair.calls(), [""; 0]);

    pair.sweep_at(300).await;
    assert_eq!(pair.calls(), ids.map(|id| format!("{id}: timed_out")).collect::<Vec<_>>());
    assert_eq!(pair.react(0, 1000, "mei", "✅").await, Outcome::Ignored(Ignored::Expired));
    pair.sweep_at(1000).await;
    assert_eq!(pair.calls(), [""; 0]);
}

async fn no_vote_is_lost_in_a_race(pair: Pair) {
    pair.bind(0, 1, question().poll()).await;
    let vote = async |n: usize| {
        pair.react(n % 2, 1, &format!("user-{n}"), if n < 30 { "✅" } else { "❌" }).await
    };
    assert_eq!(join_all((0..50).map(vote)).await, vec![Outcome::Counted; 50]);
    let ballot = pair.routers[1].ballot(&group().message("1")).await.unwrap().unwrap();
    assert_eq!(ballot.tally().voters(), 50);
    pair.sweep_at(300).await;
    assert_eq!(pair.calls(), ["1: yes=30 no=20"]);
}

async fn an_early_reaction_counts_for_five_seconds(pair: Pair) {
    assert_eq!(pair.react(0, 1, "mei", "✅").await, Outcome::Held);
    pair.react(0, 2, "mei", "✅").await;
    pair.sweep_at(4).await;
    pair.react(0, 1, "bo", "❌").await;
    pair.react(0, 2, "bo", "❌").await;
    assert_eq!(pair.bind(1, 1, question()).await[1], Outcome::Ignored(Ignored::Closed));
    pair.sweep_at(5).await;
    assert_eq!(pair.bind(1, 2, question()).await.len(), 1);
    assert_eq!(pair.calls(), ["1: yes by mei", "2: no by bo"]);
}

async fn a_reaction_that_races_its_bind_counts(pair: Pair) {
    for id in 0..50 {
        join(pair.react(0, id, "mei", "✅"), pair.bind(1, id, question())).await;
        join(pair.bind(0, id + 50, question()), pair.react(1, id + 50, "mei", "✅")).await;
        assert_eq!(pair.calls().len(), 2);
    }
}

async fn early_reactions_are_bounded(pair: Pair) {
    let refused = Outcome::Ignored(Ignored::TooManyHeld);
    for user in 0..Router::MAX_HELD {
        assert_eq!(pair.react(0, 0, &user.to_string(), "✅").await, Outcome::Held);
    }
    assert_eq!(pair.react(1, 0, "mei", "✅").await, refused);
    for id in 1..MAX_HELD_MESSAGES {
        assert_eq!(pair.react(id % 2, id, "mei", "✅").await, Outcome::Held);
    }
    assert_eq!(pair.react(0, MAX_HELD_MESSAGES, "mei", "✅").await, refused);

    pair.bind(0, MAX_HELD_MESSAGES, question()).await;
    pair.react(0, MAX_HELD_MESSAGES, "bo", "❌").await;
    assert_eq!(pair.calls(), [format!("{MAX_HELD_MESSAGES}: no by bo")]);
    pair.sweep_at(5).await;
    assert_eq!(pair.react(0, MAX_HELD_MESSAGES + 1, "mei", "✅").await, Outcome::Held);
}

async fn a_late_reaction_does_not_answer_the_next_question(pair: Pair) {
    pair.bind(0, 1, question()).await;
    pair.react(0, 1, "mei", "✅").await;
    pair.react(1, 1, "bo", "✅").await;
    assert_eq!(pair.bind(0, 1, question()).await, []);
    pair.sweep_at(300).await;
    assert_eq!(pair.calls(), ["1: timed_out", "1: yes by mei"]);
}

async fn a_key_carries_its_whole_scope(pair: Pair) {
    let keys = [
        ("test:default:group:a", "b:c"),
        ("test:default:group:a:b", "c"),
        ("test:default:group:b", "c"),
        ("test:other:group:b", "c"),
    ];
    for (address, id) in keys {
        let message = address.parse::<Address>().unwrap().message(id);
        pair.routers[0].bind(&message, question(), "note").await.unwrap();
    }
    pair.sweep_at(300).await;
    assert_eq!(pair.calls().len(), keys.len());
}

async fn recent_lines_are_shared(pair: Pair) {
    let line = |id: usize, n: usize| {
        Line::new(Some(id.to_string().into()), format!("user-{n}").into(), time(0))
    };
    let observe =
        async |n: usize| pair.routers[n % 2].observe(&group(), &line(n, n)).await.unwrap();
    join_all((0..20).map(observe)).await;
    // A write brings an instance's cache up to date.
    observe(20).await;
    for n in 0..20 {
        let anchor =
            pair.routers[0].resolve(&group(), &line(99, n), "test").await.unwrap().unwrap();
        assert_eq!((anchor.level, anchor.message_id), (Level::Inferred, n.to_string().into()));
    }
    let thread = Address { chat: group().chat.in_thread("7"), ..group() };
    let anchor = pair.routers[0].resolve(&thread, &line(99, 0), "test").await.unwrap().unwrap();
    assert_eq!(anchor.level, Level::Fallback);
}
