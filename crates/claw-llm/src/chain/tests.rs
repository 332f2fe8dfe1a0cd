use std::{collections::VecDeque, sync::Mutex};

use async_trait::async_trait;

use super::*;
use crate::Failure::*;

/// Fails as scripted, then answers.
struct Flaky(&'static str, Mutex<VecDeque<ModelError>>);

#[async_trait]
impl Model for Flaky {
    fn name(&self) -> &str {
        self.0
    }

    async fn complete(&self, _: &Request<'_>) -> Result<Completion, ModelError> {
        self.1.lock().unwrap().pop_front().map_or(Ok(Completion::default()), Err)
    }
}

fn flaky(name: &'static str, failures: &[Failure]) -> Arc<dyn Model> {
    Arc::new(Flaky(name, Mutex::new(failures.iter().map(|f| ModelError::new(*f, name)).collect())))
}

fn limited(name: &'static str, seconds: u64) -> Arc<dyn Model> {
    let retry_after = Some(Duration::from_secs(seconds));
    let error = ModelError { retry_after, ..ModelError::new(RateLimited, name) };
    Arc::new(Flaky(name, Mutex::new([error].into())))
}

fn chain<const N: usize>(models: [Arc<dyn Model>; N]) -> Chain {
    Chain::new(models.into(), Arc::default())
}

/// Returns who was asked, the failure if any, and the milliseconds that it all took.
async fn ask(chain: &Chain) -> (String, Option<Failure>, u128) {
    let (mut asked, started) = (String::new(), Instant::now());
    let result = chain.complete(&Request::new("", &[]), &mut |tried| asked += tried.model).await;
    (asked, result.err().map(|error| error.kind), started.elapsed().as_millis())
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_retried_with_growing_waits_and_then_given_up() {
    let (asked, failure, took) = ask(&chain([flaky("a", &[Unavailable; 9])])).await;
    assert_eq!((&*asked, failure), ("aaaa", Some(Unavailable)));
    assert!((1750..=3503).contains(&took), "{took}");
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_waited_out_within_bounds() {
    let (asked, failure, took) = ask(&chain([limited("a", 60)])).await;
    assert_eq!((&*asked, failure), ("aa", None));
    assert!((60_000..=60_251).contains(&took), "{took}");
    assert_eq!(ask(&chain([limited("a", u64::MAX)])).await, ("a".into(), Some(RateLimited), 0));
    assert_eq!(ask(&chain([limited("a", 60), flaky("b", &[])])).await, ("ab".into(), None, 0));
}

#[tokio::test(start_paused = true)]
async fn a_failed_model_is_passed_over_for_a_while() {
    let chain = chain([flaky("a", &[Unavailable; 2]), flaky("b", &[])]);
    assert_eq!(ask(&chain).await.0, "aab");
    assert_eq!(ask(&chain).await.0, "b");
    tokio::time::advance(Cooldowns::SHORT).await;
    assert_eq!(ask(&chain).await.0, "a");
}

#[tokio::test(start_paused = true)]
async fn a_cooling_model_is_asked_when_no_other_answers() {
    let (a, cooldowns) = (flaky("a", &[Quota, Auth]), Arc::<Cooldowns>::default());
    let alone = Chain::new(vec![a.clone()], cooldowns.clone());
    assert_eq!(ask(&alone).await, ("a".into(), Some(Quota), 0));
    assert_eq!(ask(&alone).await, ("a".into(), Some(Auth), 0));
    let backed = Chain::new(vec![a, flaky("b", &[Rejected])], cooldowns);
    assert_eq!(ask(&backed).await, ("ba".into(), None, 0));
    assert_eq!(ask(&backed).await.0, "a");
}

#[tokio::test(start_paused = true)]
async fn one_bad_request_takes_the_model_from_nobody() {
    let chain = chain([flaky("a", &[Rejected, Overflow]), flaky("b", &[])]);
    assert_eq!(ask(&chain).await, ("ab".into(), None, 0));
    assert_eq!(ask(&chain).await, ("a".into(), Some(Overflow), 0));
    assert_eq!(ask(&chain).await, ("a".into(), None, 0));
}

#[tokio::test(start_paused = true)]
async fn the_error_is_the_one_that_the_caller_can_act_on() {
    assert_eq!(ask(&chain([flaky("a", &[Auth]), flaky("b", &[Rejected])])).await.1, Some(Rejected));
    assert_eq!(ask(&chain([flaky("a", &[Auth]), flaky("b", &[Quota])])).await.1, Some(Auth));
    assert_eq!(ask(&chain([])).await.1, Some(Misconfigured));
}
