//! An answer to an approval counts, even if the gateway was killed before it got the prompt's receipt.

use std::sync::Arc;

use claw_protocol::{Chat, MessageId, Quote, Reaction, Segment, Sender};
use claw_testkit::{Assurance, Mishap, Sent, Stage};
use serde_json::json;
use tokio::time::sleep;

use crate::{Probe, secs};

async fn killed_after_the_prompt(assurance: Assurance) -> (Stage, Arc<Probe>, Sent) {
    let probe = Probe::new();
    let mut stage = Stage::start(|config| {
        probe.offer(config);
        config.presets.get_mut("member").unwrap().approve.push("probe".into());
    })
    .await;
    stage.platform.set_assurance(assurance);
    stage.platform.plan([Mishap::DelaysReceipt(secs(60))]);
    stage.model.call_on("run it", "probe", json!({}));
    stage.group("g", "mei", "@bot run it").await;
    let prompt = stage.platform.said("[approval]").await;
    stage.crash(secs(0)).await;
    (stage, probe, prompt)
}

/// Has the admin reply `1` to `quote`, and returns the outcome once nothing is held any more.
async fn approve(stage: &Stage, quote: Quote) -> String {
    let mut message = stage.platform.message(vec![Segment::text("1")]);
    message.quote = Some(quote);
    let id = stage.deliver(Chat::group("g"), "admin", message).await;
    sleep(secs(10)).await;
    stage.outcome(id).await
}

fn quote_with_words(id: &MessageId, author: &str, words: &str) -> Quote {
    let mut quote = Quote::new(id.clone());
    quote.sender = Some(Sender::new(author, ""));
    quote.segments = vec![Segment::text(words)];
    quote
}

#[tokio::test(start_paused = true)]
async fn a_quote_waits_until_the_prompt_is_found_in_the_history() {
    let (stage, probe, prompt) = killed_after_the_prompt(Assurance::History).await;
    assert_eq!(approve(&stage, Quote::new(prompt.id)).await, "decided");
    assert_eq!(probe.runs(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_reaction_waits_too() {
    let (stage, probe, prompt) = killed_after_the_prompt(Assurance::History).await;
    assert_eq!(stage.react("g", "admin", Reaction::new(prompt.id, "✅")).await, "pending");
    stage.engine.drain().await;
    assert_eq!(probe.runs(), 1);
}

#[tokio::test(start_paused = true)]
async fn without_a_history_the_quoted_words_count_only_if_they_are_the_bots_prompt() {
    let (stage, probe, prompt) = killed_after_the_prompt(Assurance::Neither).await;
    let words = prompt.draft.text();
    let without_header = words.replace("🔐 [approval]", "");
    for forged in [
        quote_with_words(&"x".into(), "mei", &words),
        quote_with_words(&"y".into(), "bot", &without_header),
    ] {
        assert_ne!(approve(&stage, forged).await, "decided");
    }
    assert_eq!(probe.runs(), 0);
    assert_eq!(approve(&stage, quote_with_words(&prompt.id, "bot", &words)).await, "decided");
    assert_eq!(probe.runs(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_quote_that_cannot_be_matched_gets_a_question_back() {
    for assurance in [Assurance::History, Assurance::Neither] {
        let (stage, probe, _) = killed_after_the_prompt(assurance).await;
        assert_eq!(
            approve(&stage, Quote::new("something else")).await,
            "ignored (ambiguous_answer)"
        );
        stage.platform.said("Which question do you mean?").await;
        assert_eq!(probe.runs(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_prompt_that_has_another_approvals_code_does_not_approve_that_one() {
    let (stage, _, first) = killed_after_the_prompt(Assurance::Neither).await;
    let first = first.draft.text();
    let (_, footer) = first.split_once("send \"").unwrap();
    let (first_answer, _) = footer.split_once('"').unwrap();
    stage.engine.drain().await;
    stage.platform.plan([Mishap::LosesReceipt]);
    stage.model.call_on("another", "probe", json!({"say": first_answer}));
    stage.outcome(stage.group("g", "mei", "@bot another").await).await;
    let second = stage.platform.said("[approval]").await;
    let quote = quote_with_words(&second.id, "bot", &second.draft.text());
    assert_eq!(approve(&stage, quote).await, "decided");
    assert!(stage.model.last().newest().ends_with(&format!("Its result:\n{first_answer}")));
}
