//! Order, acknowledgements and the limit.

use std::{future::pending, sync::Arc, time::Duration};

use claw_adapter::{Intake, MAX_WAITING, stand_in::Shared};
use claw_protocol::adapter::Refused;
use futures::FutureExt as _;
use tokio::time::{Instant, sleep};

use crate::fakes::{World, message};

#[tokio::test(start_paused = true)]
async fn events_wait_in_order_and_unacknowledged_up_to_the_limit() {
    for refusal in [Refused::Full, Refused::Store] {
        let world = World::default();
        let acknowledged = &Shared::new(Vec::new());
        let intake = Intake::new(Arc::new(world.journal.clone()));
        world.journal.change(|journal| journal.refuse = Some(refusal));
        let test = async {
            for number in 0..=MAX_WAITING {
                let acknowledge = move || acknowledged.change(|all| all.push(number));
                assert_eq!(intake.push(message(0, number), acknowledge), number < MAX_WAITING);
            }
            world.journal.until(|journal| journal.refusals > 1000).await;
            assert!(acknowledged.borrow().is_empty());
            // Waiting for room helps only while the store works.
            assert_eq!(intake.room().now_or_never().is_some(), refusal == Refused::Store);
            world.journal.change(|journal| journal.refuse = None);
            intake.drain().await;
        };
        intake.run(test).await;
        assert_eq!(world.stored(0).await, Vec::from_iter(0..MAX_WAITING));
        assert_eq!(*acknowledged.borrow(), Vec::from_iter(0..MAX_WAITING));
        assert_eq!(world.journal.borrow().bad_inputs.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_event_that_is_slow_to_read_keeps_its_place() {
    let world = World::default();
    let intake = world.intake();
    intake.push_later(sleep(Duration::from_secs(9)).map(|()| Some(message(0, 1))), || {});
    intake.push_later(async { None }, || assert!(!world.journal.borrow().events.is_empty()));
    intake.run(intake.store([message(1, 2)])).await;
    assert_eq!(world.stored(0).await, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn stopping_stores_what_waits_and_does_not_wait_for_ever() {
    let world = World::default();
    let intake = world.intake();
    intake.push(message(0, 1), || {});
    intake.push_later(pending(), || panic!("it was never read"));
    let began = Instant::now();
    intake.run(async {}).await;
    assert_eq!(began.elapsed(), Duration::from_secs(2));
    assert_eq!(world.stored(0).await, [1]);
}
