//! The waits between connections.

use std::time::Duration;

use claw_adapter::{Disconnect, Failure, Reconnect};
use claw_protocol::adapter::Link;
use tokio::time::{Instant, advance, timeout};

use crate::fakes::World;

#[tokio::test(start_paused = true)]
async fn waits_grow_start_over_after_a_lasting_connection_and_obey_the_platform() {
    let world = World::default();
    let mut reconnect = Reconnect::default();
    let mut wait = async |disconnect| {
        let began = Instant::now();
        timeout(Duration::from_secs(86_400), reconnect.wait(&world.journal, disconnect))
            .await
            .ok()?;
        Some(began.elapsed().as_secs())
    };
    let lost = || Disconnect::new("lost");
    assert_eq!(wait(lost()).await, Some(0));
    for _ in 0..9 {
        wait(lost()).await;
    }
    assert!((Some(15)..=Some(30)).contains(&wait(lost()).await));
    advance(Duration::from_secs(30)).await;
    assert_eq!(wait(lost()).await, Some(0));
    assert_eq!(wait(Failure::RateLimited(Duration::from_secs(90)).into()).await, Some(90));
    assert_eq!(wait(Disconnect::new("a wrong token").for_good()).await, None);
    assert_eq!(world.journal.borrow().link, Some(Link::Down("a wrong token".into())));
}
