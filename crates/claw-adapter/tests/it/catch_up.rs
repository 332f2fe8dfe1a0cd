//! Fetching missed messages, and keeping them in order with live ones.

use std::time::Duration;

use claw_adapter::{Failure, MAX_GAPS, MAX_WAITING, until};
use claw_protocol::{
    Chat,
    adapter::{Gap, Refused},
};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::fakes::{World, message};

#[tokio::test(start_paused = true)]
async fn a_live_message_waits_for_its_own_chat_only_and_is_acknowledged() {
    let world = World::with_gap(0..3);
    world.history.change(|history| history.is_stalled = true);
    let (acknowledge, acknowledged) = tokio::sync::oneshot::channel();
    let intake = world.intake();
    intake.catch_up();
    intake.push(message(0, 2), || acknowledge.send(()).unwrap());
    let test = async {
        intake.store([message(1, 9)]).await;
        world.history.change(|history| history.is_stalled = false);
        acknowledged.await.unwrap();
    };
    intake.run(test).await;
    assert_eq!(world.stored(0).await, [0, 9, 1, 2]);
    assert_eq!(world.journal.borrow().gaps, []);
}

#[tokio::test(start_paused = true)]
async fn live_messages_are_held_only_so_many_and_so_long_and_a_crash_then_loses_nothing() {
    for (live, held_for) in [(1, 20), (2049, 0)] {
        let world = World::with_gap(0..2);
        world.history.change(|history| history.is_stalled = true);
        let began = Instant::now();
        let intake = world.intake();
        intake.catch_up();
        let test = intake.store((2..2 + live).map(|number| message(0, number)));
        until(test, intake.run(std::future::pending::<()>())).await;
        assert_eq!(began.elapsed(), Duration::from_secs(held_for));

        world.history.change(|history| history.is_stalled = false);
        let intake = world.intake();
        intake.catch_up();
        intake.run(world.stored(2 + live)).await;
        assert_eq!(world.stored(0).await.last(), Some(&1));
    }
}

#[tokio::test(start_paused = true)]
async fn no_live_message_is_stored_before_the_gap_that_it_would_hide() {
    let world = World::with_gap(0..2);
    world.journal.change(|journal| journal.refuse = Some(Refused::Store));
    world.history.change(|history| history.is_stalled = true);
    let intake = world.intake();
    intake.catch_up();
    let stored = tokio::time::timeout(Duration::from_secs(600), intake.store([message(1, 9)]));
    intake.run(stored).await;
    assert_eq!(world.journal.borrow().refusals, 0);
}

#[tokio::test(start_paused = true)]
async fn only_failures_that_will_pass_are_waited_out() {
    for (failure, fetches, stored) in [
        (Failure::RateLimited(Duration::from_secs(60)), 10, &[0, 1][..]),
        (Failure::Unavailable("offline".into()), 10, &[0, 1]),
        (Failure::Unconfirmed("HTTP 500".into()), 3, &[0]),
        (Failure::refused("no permission"), 1, &[0]),
    ] {
        let world = World::with_gap(0..2);
        world.history.change(|history| history.failures = vec![failure; 9].into());
        let intake = world.intake();
        intake.catch_up();
        intake
            .run(world.journal.until(|journal| {
                !world.history.borrow().fetches.is_empty() && journal.gaps.is_empty()
            }))
            .await;
        assert_eq!(world.history.borrow().fetches.len(), fetches);
        assert_eq!(world.stored(0).await, stored);
    }
}

#[tokio::test(start_paused = true)]
async fn a_few_recent_chats_are_fetched_at_a_time_and_one_with_a_live_message_first() {
    let world = World::default();
    world.journal.change(|journal| {
        journal.events = (0..=10).map(|number| message(number, number)).collect()
    });
    world.history.change(|history| history.is_stalled = true);
    let intake = world.intake();
    intake.catch_up();
    let test = async {
        world.history.until(|history| history.fetches.len() == 4).await;
        intake.push(message(1, 20), || {});
        intake.store([message(99, 21)]).await;
        assert_eq!(world.history.borrow().fetches.len(), 4);
        world.history.change(|history| history.is_stalled = false);
        world.journal.until(|journal| journal.gaps.is_empty()).await;
    };
    intake.run(test).await;
    let expected = [10, 9, 8, 7, 1, 6, 5, 4, 3, 2].map(|chat| Chat::group(chat.to_string()));
    assert_eq!(world.history.borrow().fetches, expected);
}

#[tokio::test(start_paused = true)]
async fn only_so_many_gaps_are_kept() {
    let world = World::default();
    let gap = |chat: usize| Gap::new(Chat::group(chat.to_string()), Timestamp::UNIX_EPOCH);
    world.journal.change(|journal| journal.gaps = (0..=MAX_GAPS).map(gap).collect());
    world.history.change(|history| history.is_stalled = true);
    let intake = world.intake();
    intake.catch_up();
    intake.run(intake.drain()).await;
    assert_eq!(world.journal.borrow().gaps.len(), MAX_GAPS);
}

#[tokio::test(start_paused = true)]
async fn what_overflows_while_the_store_is_down_is_fetched_afterwards() {
    let count = MAX_WAITING + 20;
    let world = World::with_gap(0..count);
    world.journal.change(|journal| journal.refuse = Some(Refused::Store));
    let intake = world.intake();
    for number in 1..count {
        intake.push(message(0, number), || {});
    }
    let test = async {
        world.journal.until(|journal| journal.refusals > 0).await;
        world.journal.change(|journal| journal.refuse = None);
        assert_eq!(world.stored(count).await, Vec::from_iter(0..count));
    };
    intake.run(test).await;
}
