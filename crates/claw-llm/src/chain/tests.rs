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
    Arc::new(Flaky(
        name,
        Mutex::new(failures.iter().map(|failure| ModelError::new(*failure, name)).collect()),
    ))
}

fn rate_limited(name: &'static str, seconds: u64) -> Arc<dyn Model> {
    let retry_after = Some(Duration::from_secs(seconds));
    let error = ModelError { retry_after, ..ModelError::new(RateLimited, name) };
    Arc::new(Flaky(name, Mutex::new([error].into())))
}

fn chain<const N: usize>(models: [Arc<dyn Model>; N]) -> Chain {
    Chain::new(models.into(), Arc::default())
}

/// Returns who was asked, the failure if any, and the milliseconds that it all took.
async fn ask(chain: &Chain) -> (String, Option<Failure>, u128) {
    let mut asked = String::new();
    let started = Instant::now();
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
    let (asked, failure, took) = ask(&chain([rate_limited("a", 60)])).await;
    assert_eq!((&*asked, failure), ("aa", None));
    assert!((60_000..=60_251).contains(&took), "{took}");
    assert_eq!(
        ask(&chain([rate_limited("a", u64::MAX)])).await,
        ("a".into(), Some(RateLimited), 0)
    );
    assert_eq!(ask(&chain([rate_limited("a", 60), flaky("b", &[])])).await, ("ab".into(), None, 0));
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
    let a = flaky("a", &[Quota, Auth]);
    let cooldowns = Arc::<Cooldowns>::default();
    let alone = Chain::new(vec![a.clone()], cooldowns.clone());
    assert_eq!(ask(&alone).await, ("a".into(), Some(Quota), 0));
    assert_eq!(ask(&alone).await, ("a".into(), Some(Auth), 0));
    let with_fallback = Chain::new(vec![a, flaky("b", &[Rejected])], cooldowns);
    assert_eq!(ask(&with_fallback).await, ("ba".into(), None, 0));
    assert_eq!(ask(&with_fallback).await.0, "a");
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

/// Gives the answer for each request's `max_tokens` after `delay`, and has a minute for all tries.
struct Scripted {
    name: &'static str,
    delay: Duration,
    answer: fn(u32) -> Completion,
}

#[async_trait]
impl Model for Scripted {
    fn name(&self) -> &str {
        self.name
    }

    fn timeout(&self) -> Option<Duration> {
        Some(Duration::from_secs(60))
    }

    async fn complete(&self, request: &Request<'_>) -> Result<Completion, ModelError> {
        sleep(self.delay).await;
        Ok((self.answer)(request.max_tokens))
    }
}

fn scripted(name: &'static str, seconds: u64, answer: fn(u32) -> Completion) -> Arc<dyn Model> {
    Arc::new(Scripted { name, delay: Duration::from_secs(seconds), answer })
}

fn words(text: &str) -> Completion {
    claw_protocol::transcript::Answer::new(text, Vec::new()).into()
}

/// Returns who was asked, and the answer's text if there was one.
async fn ask_for_text(chain: &Chain) -> (String, Option<String>) {
    let request = Request { needs_answer: true, max_tokens: 100, ..Request::new("", &[]) };
    let mut asked = String::new();
    let result = chain.complete(&request, &mut |tried| asked += tried.model).await;
    (asked, result.ok().map(|completion| completion.answer.text))
}

#[tokio::test(start_paused = true)]
async fn an_answer_without_words_is_retried_and_then_goes_to_the_fallback() {
    let thinker = scripted("a", 0, |_| words("<think>hm</think>"));
    let chain = chain([thinker, scripted("b", 0, |_| words("Four."))]);
    assert_eq!(ask(&chain).await.0, "a");
    assert_eq!(ask_for_text(&chain).await, ("aab".into(), Some("Four.".into())));
}

#[tokio::test(start_paused = true)]
async fn reasoning_that_uses_up_the_limit_gets_up_to_four_times_the_room() {
    fn needs<const TOKENS: u32>(room: u32) -> Completion {
        if room >= TOKENS { words("Four.") } else { Completion { truncated: true, ..words("") } }
    }
    assert_eq!(
        ask_for_text(&chain([scripted("a", 0, needs::<400>)])).await,
        ("aaa".into(), Some("Four.".into()))
    );
    assert_eq!(ask_for_text(&chain([scripted("a", 0, needs::<401>)])).await, ("aaaa".into(), None));
}

#[tokio::test(start_paused = true)]
async fn all_tries_of_a_model_share_one_deadline() {
    let started = Instant::now();
    let chain = chain([scripted("a", 3600, |_| words("Late.")), scripted("b", 40, |_| words(""))]);
    assert_eq!(ask_for_text(&chain).await, ("abb".into(), None));
    assert_eq!(started.elapsed().as_secs(), 120);
}

#[tokio::test(start_paused = true)]
async fn without_retries_each_model_gets_one_try() {
    let chain = chain([flaky("a", &[Unavailable]), flaky("b", &[Unavailable])]).without_retries();
    assert_eq!(ask(&chain).await, ("ab".into(), Some(Unavailable), 0));
}
