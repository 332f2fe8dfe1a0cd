//! Users who each wait for an answer before they go on, and a model that gives one.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use claw_llm::stand_in::Reply;
use fastrand::Rng;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{
    stage::{Stage, soon},
    trial::platform::{self, Platform},
};

/// The first word of the model's answers, which tells them from the gateway's notices of failure.
const ANSWER: &str = "Well,";
const VOCABULARY: f64 = 20_000.0;

pub(super) struct Talk<'a> {
    stage: &'a Stage,
    platform: Platform,
    rng: Rng,
    /// How many of the bot's posts have been read.
    posts_read: usize,
}

impl<'a> Talk<'a> {
    pub(super) fn new(stage: &'a Stage, platform: Platform) -> Self {
        Self { stage, platform, rng: Rng::with_seed(1), posts_read: 0 }
    }

    pub(super) fn say(&mut self, chat: i64) {
        platform::say(self.stage, chat, 0, &sentence(&mut self.rng));
    }

    /// Sends `messages` messages in each of `chats` private chats, and returns how long each answer took.
    ///
    /// Only `at_once` chats talk at a time.
    pub(super) async fn converse(
        &mut self,
        chats: usize,
        messages: usize,
        at_once: usize,
    ) -> Vec<Duration> {
        let mut chats = self.platform.private_chats(chats);
        let mut waits = Vec::new();
        // For each chat that waits for an answer, this holds when it asked and how many messages it has sent.
        let mut waiting = HashMap::new();
        loop {
            for chat in chats.by_ref().take(at_once - waiting.len()) {
                self.say(chat);
                waiting.insert(chat, (Instant::now(), 1));
            }
            if waiting.is_empty() {
                return waits;
            }
            self.posts_read += 1;
            let post = soon(self.platform.nth_post(self.stage, self.posts_read)).await;
            let Some((since, sent)) = waiting.remove(&post.chat) else { continue };
            assert!(post.text.starts_with(ANSWER), "{}", post.text);
            waits.push(since.elapsed());
            if sent < messages {
                self.say(post.chat);
                waiting.insert(post.chat, (Instant::now(), sent + 1));
            }
        }
    }
}

/// Makes the stage's model one that takes `latency` for each call.
pub(super) fn install_model(stage: &Stage, latency: Duration) {
    let rng = Mutex::new(Rng::with_seed(2));
    stage.model.answer_later(move |request| {
        let text = answer(&mut rng.lock().unwrap());
        let reply = if request.tools().contains(&"save_notes") {
            Reply::call("save_notes", json!({ "history": text, "memory": text }))
        } else {
            Reply::text(text)
        };
        async move {
            if !latency.is_zero() {
                sleep(latency).await;
            }
            reply
        }
    });
}

pub(super) fn answer(rng: &mut Rng) -> String {
    format!("{ANSWER} {}", sentence(rng))
}

/// Returns ten words. As in a language, the `n`th commonest is `n` times rarer than the first, so recall has work to do.
pub(super) fn sentence(rng: &mut Rng) -> String {
    let words: Vec<_> = (0..10).map(|_| format!("w{:.0}", VOCABULARY.powf(rng.f64()))).collect();
    words.join(" ")
}
