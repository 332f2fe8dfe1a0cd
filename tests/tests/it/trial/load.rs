//! The people: they talk in many chats, and answer the agent's questions with reactions.

use std::{sync::Arc, time::Duration};

use fastrand::Rng;
use tokio::{
    task::JoinSet,
    time::{Instant, interval, sleep},
};

use super::{
    ledger::{Ledger, Said, Tag},
    model::{DECIDED, NO, YES},
    platform::{self, Platform, Post},
};
use crate::stage::{ALICE, GROUP, Stage, eventually};

/// One in so many messages in a group has the agent ask a question.
const ASKING: u32 = 10;
/// The longest that a question is left open, and how long people wait at first before others try.
const PONDERING_MS: u64 = 6000;
const PATIENCE: Duration = Duration::from_secs(2);

/// Dropping it ends the listening and the reacting.
pub(super) struct Load {
    stage: Arc<Stage>,
    ledger: Ledger,
    rng: Rng,
    /// Each chat's next message.
    next: Vec<Tag>,
    _listeners: JoinSet<()>,
}

impl Load {
    pub(super) fn new(
        stage: &Arc<Stage>,
        ledger: &Ledger,
        chats: impl Iterator<Item = i64>,
        mut rng: Rng,
    ) -> Self {
        let next = chats.map(|chat| Tag { chat, number: 0 }).collect();
        let listen = |platform| listen(Arc::clone(stage), platform, ledger.clone(), rng.fork());
        let _listeners = Platform::ALL.into_iter().map(listen).collect();
        Self { stage: Arc::clone(stage), ledger: ledger.clone(), rng, next, _listeners }
    }

    /// Has each chat answered once, since a gateway looks for missed messages only in chats that it knows.
    pub(super) async fn warm_up(&mut self) {
        self.round();
        let now = Instant::now();
        eventually(async || self.ledger.entries().has_answered_all_before(now).then_some(())).await;
    }

    /// Says one plain message in every chat.
    pub(super) fn round(&mut self) {
        (0..self.next.len()).for_each(|index| self.say(index, false));
    }

    /// Talks at a steady rate, whatever becomes of it, until `is_over`. The messages come `at_once`.
    pub(super) async fn talk(&mut self, per_second: u32, at_once: u32, is_over: impl Fn() -> bool) {
        let mut ticks = interval(Duration::from_secs(1) * at_once / per_second);
        while !is_over() {
            ticks.tick().await;
            for _ in 0..at_once {
                let index = self.rng.usize(..self.next.len());
                let Tag { chat, number } = self.next[index];
                self.say(index, chat >= GROUP && number % ASKING == 1);
            }
        }
    }

    fn say(&mut self, index: usize, asks: bool) {
        let tag = self.next[index];
        self.next[index].number += 1;
        let text = format!("{} {tag}", if asks { "ask" } else { "say" });
        let id = platform::say(&self.stage, tag.chat, tag.number, &text);
        self.ledger.entries().said.insert(tag, Said::new(id, asks));
    }
}

/// Enters all that the bot posts in the ledger.
async fn listen(stage: Arc<Stage>, platform: Platform, ledger: Ledger, mut rng: Rng) {
    let mut voters = JoinSet::new();
    for number in 1.. {
        let Post { id, chat, text } = platform.nth_post(&stage, number).await;
        let entries = &mut *ledger.entries();
        let tag = Tag::find(&text).filter(|tag| tag.chat == chat);
        match tag.and_then(|tag| Some((tag, entries.said.get_mut(&tag)?))) {
            Some((_, said)) if said.asks && text.starts_with(DECIDED) => said.decisions.push(text),
            Some((tag, said)) => {
                said.answers.push(Instant::now());
                entries.answered.push(tag);
                if said.asks {
                    voters.spawn(vote(Arc::clone(&stage), ledger.clone(), tag, id, rng.fork()));
                }
            }
            None => entries.strays.push(format!("in {chat}: {text}")),
        }
    }
}

/// Two people at a time choose differently, until the agent says what was decided: OneBot has no history of reactions,
/// so those that no node hears are gone.
async fn vote(stage: Arc<Stage>, ledger: Ledger, tag: Tag, question: i64, mut rng: Rng) {
    sleep(Duration::from_millis(rng.u64(..PONDERING_MS))).await;
    let (mut voter, mut choices, mut patience) = (ALICE, [YES, NO], PATIENCE);
    while ledger.entries().said[&tag].decisions.is_empty() {
        rng.shuffle(&mut choices);
        for choice in choices {
            voter += 1;
            stage.qq.react(tag.chat, voter, question, choice, true);
        }
        sleep(patience).await;
        patience += PATIENCE;
    }
}
