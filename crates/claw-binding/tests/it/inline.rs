use std::time::Duration;

use claw_binding::{
    AskError, BindError, CallbackError, Decision, Ignored, Outcome, Router, store::MemoryStore,
};
use futures::FutureExt as _;
use tokio::{join, time::Instant};

use crate::router::{approve, builder, group, question};

async fn ask(router: &Router, id: &str) -> Result<String, AskError> {
    Ok(router.ask(&group().message(id), question()).await?.to_string())
}

#[tokio::test(start_paused = true)]
async fn each_wait_gets_its_own_decision() {
    let (router, dispatcher) = builder(MemoryStore::new()).start();
    let answer = async {
        dispatcher.react(&group().message("2"), "li", "❌").await.unwrap();
        dispatcher.dispatch(&approve("1", "mei")).await.unwrap()
    };
    let (first, second, outcome) = join!(biased; ask(&router, "1"), ask(&router, "2"), answer);
    assert_eq!([first.unwrap(), second.unwrap()], ["yes by mei", "no by li"]);
    assert!(matches!(outcome, Outcome::Decided { callback: Ok(()), .. }), "{outcome:?}");
}

#[tokio::test(start_paused = true)]
async fn an_early_reaction_decides_and_the_bots_own_does_not() {
    let (router, dispatcher) = builder(MemoryStore::new()).bot(group().account, "bot").start();
    let message = group().message("1");
    let own = dispatcher.react(&message, "bot", "❌").await.unwrap();
    assert_eq!(own, Outcome::Ignored(Ignored::OwnReaction));
    assert_eq!(dispatcher.react(&message, "mei", "✅").await.unwrap(), Outcome::Held);
    assert_eq!(ask(&router, "1").await.unwrap(), "yes by mei");
}

#[tokio::test(start_paused = true)]
async fn silence_is_a_time_out_at_the_deadline() {
    let (router, _dispatcher) = builder(MemoryStore::new()).start();
    let began = Instant::now();
    let question = question().ttl(Duration::from_secs(30));
    assert_eq!(router.ask(&group().message("1"), question).await.unwrap(), Decision::TimedOut);
    assert!((30..=31).contains(&began.elapsed().as_secs()));
}

#[tokio::test(start_paused = true)]
async fn a_second_question_is_refused_and_cancelling_ends_the_wait() {
    let (router, _dispatcher) = builder(MemoryStore::new()).start();
    let message = group().message("1");
    let (first, second, cancelled) =
        join!(biased; ask(&router, "1"), ask(&router, "1"), router.cancel(&message));
    assert!(matches!(first, Err(AskError::Cancelled)), "{first:?}");
    assert!(matches!(second, Err(AskError::Bind(BindError::AlreadyBound))), "{second:?}");
    assert!(cancelled.unwrap());
}

#[tokio::test(start_paused = true)]
async fn nobody_waits_for_a_dispatcher_that_is_gone() {
    let (router, dispatcher) = builder(MemoryStore::new()).start();
    let (waiting, ()) = join!(biased; ask(&router, "1"), async { drop(dispatcher) });
    assert!(matches!(waiting, Err(AskError::Stopped)), "{waiting:?}");
    assert!(matches!(ask(&router, "2").await, Err(AskError::Stopped)));
}

#[tokio::test(start_paused = true)]
async fn a_decision_that_nobody_awaits_is_reported() {
    let (router, dispatcher) = builder(MemoryStore::new()).start();
    assert!(ask(&router, "1").now_or_never().is_none());
    let outcome = dispatcher.dispatch(&approve("1", "mei")).await.unwrap();
    let Outcome::Decided { callback, .. } = outcome else { panic!("{outcome:?}") };
    assert_eq!(
        callback,
        Err(CallbackError::Failed("nobody waits for this decision any more".into()))
    );
}

#[tokio::test(start_paused = true)]
async fn another_instance_cannot_take_the_answer_and_its_cancel_does_not_hang_the_wait() {
    let store = MemoryStore::new();
    let (router, _dispatcher) = builder(store.clone()).start();
    let (other_router, other_dispatcher) = builder(store).start();
    let elsewhere = async {
        let outcome = other_dispatcher.dispatch(&approve("1", "mei")).await.unwrap();
        assert_eq!(outcome, Outcome::Ignored(Ignored::UnknownCallback));
        assert!(other_router.cancel(&group().message("1")).await.unwrap());
    };
    let (waiting, ()) = join!(biased; ask(&router, "1"), elsewhere);
    assert!(matches!(waiting, Err(AskError::Overdue)), "{waiting:?}");
}
