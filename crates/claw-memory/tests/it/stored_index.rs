//! The blocks of an index that are kept in the archive.

use std::sync::Arc;

use claw_memory::{Archive, Found, InMemoryArchive, IndexBlock, Memory, Query, Recall, Scope};
use claw_store::{Batch, SqlStore, Store as _};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

const SPAN: usize = IndexBlock::SPAN as usize;
const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn scope() -> Scope {
    "main".into()
}

/// Returns talk in two chats, with a few pauses. The memory `SPAN + 7` is the only one of a third.
fn talk(numbers: std::ops::Range<usize>) -> Vec<Memory> {
    let said = |number: usize| {
        let mut random = fastrand::Rng::with_seed(number as u64);
        let mark = if random.u8(..5) == 0 { "?" } else { "" };
        let text = format!("w{} w{}{mark}", random.u8(..30), random.u16(..900));
        let chat =
            if number == SPAN + 7 { "secret".into() } else { format!("chat{}", random.u8(..2)) };
        Memory::new(number.to_string(), text)
            .with_speaker(format!("user{}", random.u8(..4)))
            .with_conversation(chat)
            .with_time(NOW - SignedDuration::from_mins(12 * (3 * SPAN - number) as i64))
    };
    numbers.map(said).collect()
}

async fn search(recall: &Recall, text: &str, limit: usize) -> Found {
    let scopes = [scope()];
    let zone = TimeZone::UTC;
    recall.search(&Query::new(&scopes, text, NOW, &zone).with_limit(limit)).await.unwrap()
}

/// Returns how many memories each of the first three blocks is stored with.
async fn stored(archive: &dyn Archive) -> Vec<Option<usize>> {
    let mut sizes = Vec::new();
    for number in 0..3 {
        let block = archive.index_block(&scope(), number).await.unwrap();
        sizes.push(block.map(|block| block.memories as usize));
    }
    sizes
}

#[tokio::test]
async fn finished_blocks_are_stored_and_find_what_their_memories_would() {
    let store = Arc::new(SqlStore::in_memory().unwrap());
    let live = Recall::new(store.clone());
    live.add_all(&scope(), talk(0..2 * SPAN - 2)).await.unwrap();
    assert_eq!(stored(&*store).await, [Some(SPAN), None, None]);
    for memory in talk(2 * SPAN - 2..2 * SPAN + 3) {
        live.add(&scope(), memory).await.unwrap();
        search(&live, "w1", 1).await;
    }
    assert_eq!(stored(&*store).await, [Some(SPAN), Some(SPAN), None]);

    let restarted = Recall::new(store.clone());
    for text in ["w1 w500", "user2 w77", "w3 in November", "w890"] {
        let found = search(&live, text, 200).await;
        assert_eq!(found.hits.len(), 200);
        assert_eq!(search(&restarted, text, 200).await, found, "{text}");
    }
}

#[tokio::test]
async fn a_start_reads_a_stored_block_and_mends_a_damaged_one() {
    let archive = Arc::new(InMemoryArchive::new());
    Recall::new(archive.clone()).add_all(&scope(), talk(0..SPAN + 1)).await.unwrap();
    let sound = archive.index_block(&scope(), 0).await.unwrap().unwrap();

    // Only a start that reads the block can find a word that none of the memories has.
    let other = Arc::new(InMemoryArchive::new());
    let teas = (0..SPAN).map(|number| Memory::new(number.to_string(), "tea")).collect();
    Recall::new(other.clone()).add_all(&scope(), teas).await.unwrap();
    let mut planted = other.index_block(&scope(), 0).await.unwrap().unwrap();
    archive.put_index_block(&scope(), planted.clone()).await.unwrap();
    assert_eq!(search(&Recall::new(archive.clone()), "tea", 1).await.hits.len(), 1);

    planted.bytes.truncate(100);
    archive.put_index_block(&scope(), planted).await.unwrap();
    assert_eq!(search(&Recall::new(archive.clone()), "tea", 1).await.hits, []);
    assert_eq!(archive.index_block(&scope(), 0).await, Ok(Some(sound)));
}

#[tokio::test]
async fn erasing_takes_only_the_blocks_that_it_must_and_every_node_follows() {
    let store = Arc::new(SqlStore::in_memory().unwrap());
    let nodes = [Recall::new(store.clone()).shared(), Recall::new(store.clone()).shared()];
    nodes[0].add_all(&scope(), talk(0..2 * SPAN + 9)).await.unwrap();
    let secret = talk(SPAN + 7..SPAN + 8).remove(0);
    let finds_secret = |found: &Found| found.hits.iter().any(|hit| hit.memory == secret);
    assert!(finds_secret(&search(&nodes[1], &secret.text, 50).await));

    let mut batch = Batch::default();
    batch.forget(scope(), secret.conversation.clone());
    store.commit(batch.into()).await.unwrap();
    assert_eq!(stored(&*store).await, [Some(SPAN), None, None]);

    let never_knew = Recall::in_memory();
    let mut others = talk(0..2 * SPAN + 9);
    others.retain(|memory| *memory != secret);
    never_knew.add_all(&scope(), others).await.unwrap();
    for node in &nodes {
        assert_eq!(
            search(node, &secret.text, 50).await,
            search(&never_knew, &secret.text, 50).await
        );
    }
    assert_eq!(stored(&*store).await, [Some(SPAN), Some(SPAN - 1), None]);
}

#[tokio::test]
async fn skipping_poor_matches_loses_none_of_the_best() {
    let recall = Recall::in_memory();
    // With fewer memories than the greatest limit, a search with that limit scores them all.
    recall.add_all(&scope(), talk(2 * SPAN..2 * SPAN + 900)).await.unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..40 {
        let extra = random.choice(["", "user1", "in December", "user3 on 14 December"]).unwrap();
        let text = format!("w{} w{} {extra}", random.u8(..30), random.u16(..900));
        let all = search(&recall, &text, Query::MAX_LIMIT).await.hits;
        let limit = random.usize(1..12);
        assert_eq!(search(&recall, &text, limit).await.hits, all[..limit], "{text}");
    }
}
