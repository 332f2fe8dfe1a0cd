//! The simulated users. They talk in many chats, and answer the agent's questions with reactions.

use std::{sync::Arc, time::Duration};

use fastrand::Rng;
use tokio::{
    task::JoinSet,
    time::{Instant, interval, sleep},
};

use super::{
    ledger::{Ledger, ScenarioPost, Tag, UserMessage},
    model::{DECIDED, NO, YES},
    platform::{self, Platform, Post},
};
use crate::stage::{ALICE, GROUP, Stage, eventually};

/// In a group, one message in this many makes the agent ask a question.
const QUESTION_EVERY: u32 = 10;
/// The longest that a question stays open before anyone votes.
const MAX_VOTE_DELAY_MS: u64 = 6000;
/// How long voters wait for a decision before others try. Each further try waits this much longer.
const VOTE_RETRY: Duration = Duration::from_secs(2);

/// Sends the users' messages and records the bot's posts. Dropping it ends the recording and the voting.
pub(super) struct Load {
    stage: Arc<Stage>,
    ledger: Ledger,
    rng: Rng,
    /// The tag of each chat's next message.
    next_tags: Vec<Tag>,
    _listeners: JoinSet<()>,
}

impl Load {
    pub(super) fn new(
        stage: &Arc<Stage>,
        ledger: &Ledger,
        chats: impl Iterator<Item = i64>,
        mut rng: Rng,
    ) -> Self {
        let mut listeners = JoinSet::new();
        for platform in Platform::ALL {
            listeners.spawn(record_posts(Arc::clone(stage), platform, ledger.clone(), rng.fork()));
        }
        Self {
            stage: Arc::clone(stage),
            ledger: ledger.clone(),
            rng,
            next_tags: chats.map(|chat| Tag { chat, number: 0 }).collect(),
            _listeners: listeners,
        }
    }

    /// Gets one answer in each chat, since a gateway looks for missed messages only in chats that it knows.
    pub(super) async fn warm_up(&mut self) {
        self.say_in_every_chat();
        let now = Instant::now();
        eventually(async || self.ledger.entries().has_answered_all_before(now).then_some(())).await;
    }

    /// Sends one plain message in every chat.
    pub(super) fn say_in_every_chat(&mut self) {
        for index in 0..self.next_tags.len() {
            self.say(index, false);
        }
    }

    /// Sends a burst of messages at each `tick`, whether or not they are answered, until `is_over`.
    pub(super) async fn talk(
        &mut self,
        tick: Duration,
        burst: impl Fn() -> u32,
        is_over: impl Fn() -> bool,
    ) {
        let mut ticks = interval(tick);
        while !is_over() {
            ticks.tick().await;
            for _ in 0..burst() {
                let index = self.rng.usize(..self.next_tags.len());
                let Tag { chat, number } = self.next_tags[index];
                self.say(index, chat >= GROUP && number % QUESTION_EVERY == 1);
            }
        }
    }

    fn say(&mut self, index: usize, wants_question: bool) {
        let tag = self.next_tags[index];
        self.next_tags[index].number += 1;
        let verb = if wants_question { "ask" } else { "say" };
        let id = platform::say(&self.stage, tag.chat, tag.number, &format!("{verb} {tag}"));
        self.ledger.entries().messages.insert(tag, UserMessage::new(id, wants_question));
    }
}

/// Enters all that the bot posts on `platform` in the ledger, and starts the voting on each question.
async fn record_posts(stage: Arc<Stage>, platform: Platform, ledger: Ledger, mut rng: Rng) {
    let mut voters = JoinSet::new();
    for number in 1.. {
        let Post { id, chat, text } = platform.nth_post(&stage, number).await;
        let entries = &mut *ledger.entries();
        if let Some(posts) = entries.scenario_posts.get_mut(&chat) {
            posts.push(ScenarioPost { id, at: Instant::now(), text });
            continue;
        }
        let tag = Tag::find(&text).filter(|tag| tag.chat == chat);
        let message = tag.and_then(|tag| entries.messages.get_mut(&tag));
        let (Some(tag), Some(message)) = (tag, message) else {
            entries.unexpected_posts.push(format!("in {chat}: {text}"));
            continue;
        };
        if message.wants_question && text.starts_with(DECIDED) {
            message.decisions.push(text);
            continue;
        }
        message.answers.push(Instant::now());
        entries.answered.push(tag);
        if message.wants_question {
            voters.spawn(vote(Arc::clone(&stage), ledger.clone(), tag, id, rng.fork()));
        }
    }
}

/// Has two users at a time vote for different choices, until the agent says what was decided.
///
/// Votes must be repeated because OneBot has no history of reactions: those that no node hears are gone.
async fn vote(stage: Arc<Stage>, ledger: Ledger, tag: Tag, question: i64, mut rng: Rng) {
    sleep(Duration::from_millis(rng.u64(..MAX_VOTE_DELAY_MS))).await;
    let mut voter = ALICE;
    let mut choices = [YES, NO];
    let mut wait = VOTE_RETRY;
    while ledger.entries().messages[&tag].decisions.is_empty() {
        rng.shuffle(&mut choices);
        for choice in choices {
            voter += 1;
            stage.qq.react(tag.chat, voter, question, choice, true);
        }
        sleep(wait).await;
        wait += VOTE_RETRY;
    }
}
