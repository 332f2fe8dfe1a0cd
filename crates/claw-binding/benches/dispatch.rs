//! Times `Dispatcher::dispatch` over the memory store, with no log subscriber.
//!
//! Each round answers 1,000 questions picked at random among the open ones, and binds them again untimed.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use claw_binding::{Dispatcher, Ignored, Outcome, Question, Router, store::MemoryStore};
use claw_protocol::{Address, Event, Reaction, Sender};
use jiff::Timestamp;

const ROUNDS: usize = 301;
const BATCH: usize = 1000;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    let is_bench = std::env::args().any(|argument| argument == "--bench");
    let sizes: &[usize] = if is_bench { &[1_000, 10_000, 100_000, 1_000_000] } else { &[1_000] };
    let rounds = if is_bench { ROUNDS } else { 1 };
    println!("ns a dispatch: median round (10th to 90th percentile)");
    for &open in sizes {
        measure(open, rounds).await;
    }
}

async fn measure(open: usize, rounds: usize) {
    let (router, dispatcher) =
        Router::builder(MemoryStore::new()).on("deploy", async |_| Ok(())).start();
    let question = Question::new([("✅", "approve"), ("❌", "reject")]).unwrap();
    let group = |n| format!("onebot:default:group:{}", 300_000 + n).parse().unwrap();
    let groups: Vec<Address> = (0..100).map(group).collect();
    let event = |id: usize, emoji: &str| {
        let group = &groups[id % groups.len()];
        let reaction = Reaction::new(id.to_string(), emoji);
        Event::new(group.clone(), Sender::new("200001", ""), Timestamp::now(), reaction)
    };
    let bind = async |id: usize| {
        let message = groups[id % groups.len()].message(id.to_string());
        router.bind(&message, question.clone(), "deploy").await.unwrap();
    };
    let mut ids: Vec<usize> = (0..open).collect();
    for &id in &ids {
        bind(id).await;
    }

    let mut random = fastrand::Rng::with_seed(1);
    let mut decided = Vec::new();
    let mut ignored = Vec::new();
    let mut pick = || {
        (0..BATCH).for_each(|index| ids.swap(index, random.usize(index..open)));
        ids[..BATCH].to_vec()
    };
    for _ in 0..rounds {
        let events = pick().into_iter().map(|id| event(id, "🎉")).collect();
        let is_ignored = |outcome: &_| *outcome == Outcome::Ignored(Ignored::NotAChoice);
        ignored.push(time(&dispatcher, events, is_ignored).await);

        let picked = pick();
        let events = picked.iter().map(|&id| event(id, "✅")).collect();
        let is_decided = |outcome: &_| matches!(outcome, Outcome::Decided { callback: Ok(()), .. });
        decided.push(time(&dispatcher, events, is_decided).await);
        for id in picked {
            bind(id).await;
        }
    }
    println!("{open:>9} open: decided {}, ignored {}", spread(decided), spread(ignored));
}

async fn time(
    dispatcher: &Dispatcher,
    events: Vec<Event>,
    expected: fn(&Outcome) -> bool,
) -> Duration {
    let began = Instant::now();
    for event in &events {
        assert!(expected(&dispatcher.dispatch(black_box(event)).await.unwrap()));
    }
    began.elapsed() / BATCH as u32
}

fn spread(mut rounds: Vec<Duration>) -> String {
    rounds.sort();
    let percentile = |percent: usize| rounds[rounds.len() * percent / 100].as_nanos();
    format!("{} ({} to {})", percentile(50), percentile(10), percentile(90))
}
