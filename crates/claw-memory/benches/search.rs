//! Times `Recall::search` by words over a SQLite file, fetching the ten hits included.
//!
//! Half of the texts are Chinese and half English, with words drawn by Zipf's law from 30,000 of each.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use claw_memory::{Memory, Query, Recall, Scope};
use claw_store::{Batch, SqlStore, Store as _};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

const VOCABULARY: usize = 30_000;
const CHARACTERS: usize = 3500;
const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    let shrink = if std::env::args().any(|argument| argument == "--bench") { 1 } else { 200 };
    let memories = 100_000 / shrink;
    let people = 10_000 / shrink;
    let searches = 2000 / shrink;
    let folder = tempfile::tempdir().unwrap();
    let open = |name| Arc::new(SqlStore::open(&folder.path().join(name)).unwrap());
    let mut generator = TextGenerator::new();

    let store = open("large.db");
    let scope = Scope::from("main");
    generator.fill(&store, &scope, memories).await;
    let recall = Recall::new(store);
    let load = generator.search(&recall, &scope).await;
    println!("{memories} memories: loaded in {load:.2?}, {} KiB", recall.bytes() >> 10);
    let mut times = Vec::new();
    for _ in 0..searches {
        times.push(generator.search(&recall, &scope).await);
    }
    report("  a search", times);

    let person = |n: usize| Scope::from(&*format!("main:onebot:default:private:{}", 200_000 + n));
    let alone = open("alone.db");
    let crowded = open("crowded.db");
    let ours = person(people / 2);
    for store in [&alone, &crowded] {
        TextGenerator::new().fill(store, &ours, 200).await;
    }
    let recalls = [Recall::new(alone), Recall::new(crowded.clone())];
    for other in (0..=people).map(person).filter(|other| *other != ours) {
        generator.fill(&crowded, &other, 10).await;
        generator.search(&recalls[1], &other).await;
    }
    // The two alternate, so that changes in the machine's speed affect both alike.
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..searches {
        for (recall, times) in recalls.iter().zip(&mut times) {
            times.push(generator.search(recall, &ours).await);
        }
    }
    let [alone, crowded] = times;
    report("200 memories, alone", alone);
    report(
        &format!("  beside {people} indexes of {} KiB in all", recalls[1].bytes() >> 10),
        crowded,
    );
}

fn report(name: &str, mut times: Vec<Duration>) {
    times.sort();
    let at = |percent| times[times.len() * percent / 100];
    println!("{name}: p50 {:.2?}, p99 {:.2?}", at(50), at(99));
}

struct TextGenerator {
    random: Rng,
    /// English and Chinese, the commonest first.
    words: [Vec<String>; 2],
}

impl TextGenerator {
    fn new() -> Self {
        let mut random = Rng::with_seed(1);
        let mut words = [Vec::new(), Vec::new()];
        for _ in 0..VOCABULARY {
            words[0].push((0..random.u8(3..10)).map(|_| random.lowercase()).chain([' ']).collect());
            let codes = (0..random.u8(1..4)).map(|_| 0x4E00 + zipf(&mut random, CHARACTERS) as u32);
            words[1].push(codes.filter_map(char::from_u32).collect());
        }
        Self { random, words }
    }

    fn text(&mut self, most_words: usize) -> String {
        let words = &self.words[self.random.usize(..2)];
        let count = self.random.usize(5..=most_words);
        (0..count).map(|_| &*words[zipf(&mut self.random, VOCABULARY)]).collect()
    }

    async fn fill(&mut self, store: &SqlStore, scope: &Scope, count: usize) {
        let mut batch = Batch::default();
        for n in 0..count {
            let mut memory = Memory::new(n.to_string(), self.text(35));
            memory.speaker = Some(format!("user{}", self.random.usize(..=count / 200)));
            memory.conversation = Some(format!("chat{}", self.random.usize(..=count / 5000)));
            memory.time = Some(NOW - SignedDuration::from_mins(5 * (count - n) as i64));
            batch.remember(scope.clone(), memory);
        }
        store.commit(batch.into()).await.unwrap();
    }

    async fn search(&mut self, recall: &Recall, scope: &Scope) -> Duration {
        let text = self.text(20) + self.random.choice(["", "", " last week", " user0"]).unwrap();
        let zone = TimeZone::UTC;
        let start = Instant::now();
        recall.search(&Query::new(std::slice::from_ref(scope), &text, NOW, &zone)).await.unwrap();
        start.elapsed()
    }
}

/// Returns a rank below `count`, with a chance that is about its inverse.
fn zipf(random: &mut Rng, count: usize) -> usize {
    (count as f64).powf(random.f64()) as usize - 1
}
