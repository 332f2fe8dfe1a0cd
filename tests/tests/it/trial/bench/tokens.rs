//! What one long conversation sends to the model, and how much of that a provider's prompt cache can discount.

use std::{sync::Mutex, time::Duration};

use claw_llm::stand_in::{Received, Reply};
use fastrand::Rng;
use serde_json::json;
use tokio::time::sleep;

use super::{
    NO_LATENCY, stage, start,
    talk::{Talk, answer, sentence},
};
use crate::{
    stage::settled,
    trial::{platform::Platform, show},
};

const MESSAGES: usize = 120;
/// What a cached byte costs, as a share of the full price.
const CACHED_PRICE: f64 = 0.1;

#[tokio::test]
#[ignore = "a benchmark"]
async fn of_a_long_conversation() {
    let stage = stage(Platform::OneBot, NO_LATENCY).await;
    let writer = Mutex::new((Rng::with_seed(2), String::new()));
    stage.model.answer_with(move |request| {
        let (rng, notebook) = &mut *writer.lock().unwrap();
        if !request.tools().contains(&"save_notes") {
            return Reply::text(format!("{} {}", answer(rng), prose(rng, 5)));
        }
        notebook.push_str(&format!("- {}\n", prose(rng, 2)));
        let notes =
            json!({ "history": prose(rng, 6), "memory": notebook, "summary": prose(rng, 8) });
        Reply::call("save_notes", notes)
    });
    let gateway = start(&stage, Platform::OneBot).await;
    let mut talk = Talk::new(&stage, Platform::OneBot);
    for number in 1..=MESSAGES {
        talk.converse(1, 1, 1).await;
        settled(&gateway, number).await;
        // A person is slower than the note-taker, who is asked after every tenth message.
        sleep(Duration::from_millis(100)).await;
    }

    let prompts: Vec<_> = stage.model.requests().iter().map(prompt).collect();
    let sent = prompts.iter().map(Vec::len).sum::<usize>() as f64 / MESSAGES as f64;
    let fresh = fresh_bytes(&prompts) as f64 / MESSAGES as f64;
    let billed = fresh + CACHED_PRICE * (sent - fresh);
    show("\nmessages   model calls   bytes a message   not cached   billed");
    show(format_args!("{MESSAGES:>8}{:>14}{sent:>18.0}{fresh:>13.0}{billed:>9.0}", prompts.len()));
}

fn prose(rng: &mut Rng, sentences: usize) -> String {
    (0..sentences).map(|_| sentence(rng)).collect::<Vec<_>>().join(". ")
}

/// Returns a request in the order in which a provider reads it: the tools, and then the messages.
fn prompt(request: &Received) -> Vec<u8> {
    let parts = [&request.body["tools"]].into_iter().chain(request.messages());
    parts.flat_map(|part| part.to_string().into_bytes()).collect()
}

/// Adds up what each prompt has beyond the longest beginning that it shares with an earlier one.
fn fresh_bytes(prompts: &[Vec<u8>]) -> usize {
    let fresh = prompts.iter().enumerate().map(|(number, prompt)| {
        let shared =
            |earlier: &Vec<u8>| earlier.iter().zip(prompt).take_while(|(a, b)| a == b).count();
        prompt.len() - prompts[..number].iter().map(shared).max().unwrap_or(0)
    });
    fresh.sum()
}

#[test]
fn only_a_beginning_is_cached() {
    let prompts = ["abcd", "xbcd", "abcde", "ab"].map(|text| text.as_bytes().to_vec());
    assert_eq!(fresh_bytes(&prompts), 4 + 4 + 1);
}
