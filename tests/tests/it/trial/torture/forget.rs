//! `/forget` in private chats that have a turn running, just before a fault or a kill.
//!
//! In each round a user tells a new secret, starts a slow turn about it, and sends `/forget`. The next round's messages
//! show that the chat goes on.

use std::time::Duration;

use claw_store::{Outcome, Record, SqlStore};
use tokio::time::Instant;

use crate::{
    stage::Stage,
    trial::{
        audit::Audit,
        ledger::{Entries, Ledger},
        model::{KEEP, KEPT, PONDER, SECRET},
        platform::{Place, Platform},
        sent::Sent,
        wait_until,
    },
};

const QQ: Place = Place::private(240_003);
const TELEGRAM: Place = Place::private(290_003);
/// A thread has a queue of turns of its own, so its turn runs beside the chat's `/forget`.
const TELEGRAM_THREAD: Place = Place { thread: Some(7), ..TELEGRAM };
pub(super) const CHATS: [i64; 2] = [QQ.chat, TELEGRAM.chat];
/// For each chat: where `/forget` is sent, and where a turn is running then.
const USERS: [(Place, Place); 2] = [(QQ, QQ), (TELEGRAM, TELEGRAM_THREAD)];
/// The stand-ins share one thread, so the model may read a request a little after a post that was sent later.
const READING_DELAY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Forgetting {
    secrets: Vec<Secret>,
    /// The messages that must each be answered once. No `/forget` is under way while they are open.
    ordinary_messages: Vec<Sent>,
}

struct Secret {
    word: String,
    place: Place,
    /// The `/forget` that erases it.
    command: Option<Sent>,
    /// When the store was first seen to have that command's outcome.
    settled_at: Option<Instant>,
}

impl Forgetting {
    /// Tells a new secret in each chat, and returns once a slow turn about it has reached the model.
    pub(super) async fn tell_secrets(&mut self, stage: &Stage, ledger: &Ledger, store: &SqlStore) {
        let first = self.secrets.len();
        self.talk(stage, store).await;
        for (secret, (_, busy_place)) in self.secrets[first..].iter().zip(USERS) {
            let text = format!("{PONDER} {}", secret.word);
            busy_place.say(stage, &text);
            let has_started = async || ledger.entries().requests_with(&text).next().is_some();
            assert!(wait_until(has_started).await, "the slow turn did not start");
        }
    }

    /// Sends `/forget` for each secret that has had none, and does not wait.
    pub(super) fn forget(&mut self, stage: &Stage) {
        for secret in self.secrets.iter_mut().filter(|secret| secret.command.is_none()) {
            secret.command = Some(Sent::send(stage, secret.place, "/forget".into()));
        }
    }

    /// Waits for the outcome of every `/forget`, and then has each chat and thread talk about a new secret.
    pub(super) async fn talk(&mut self, stage: &Stage, store: &SqlStore) {
        for secret in self.secrets.iter_mut().filter(|secret| secret.settled_at.is_none()) {
            secret.command.as_ref().unwrap().settled(store).await;
            secret.settled_at = Some(Instant::now());
        }
        let first = self.ordinary_messages.len();
        for (place, busy_place) in USERS {
            // The final letter keeps one secret from being the start of another.
            let word = format!("{SECRET}{}x", self.secrets.len());
            for place in [place, busy_place] {
                let text = format!("{KEEP} {word} {}", self.ordinary_messages.len());
                self.ordinary_messages.push(Sent::send(stage, place, text));
            }
            self.secrets.push(Secret { word, place, command: None, settled_at: None });
        }
        for message in &self.ordinary_messages[first..] {
            message.settled(store).await;
        }
    }

    pub(super) async fn audit(&self, audit: &mut Audit, ledger: &Ledger, store: &SqlStore) {
        let mut erased = Vec::new();
        for secret in &self.secrets {
            if let Some(command) = &secret.command {
                erased.push((secret, command.settled(store).await));
            }
        }
        let entries = ledger.entries();
        audit.check("/forget not answered", &erased, |(secret, record)| {
            let verdict = record.outcome();
            let is_excused = Platform::of(secret.place.chat) == Platform::Telegram
                && verdict.outcome == Outcome::Unconfirmed;
            let is_answered = secret.answered_at(record, &entries).is_some();
            (!is_answered && !is_excused).then(|| format!("{}: {verdict}", secret.word))
        });
        audit.check("erased words shown to the model", &erased, |(secret, record)| {
            // If the answer was lost, the store's outcome is the first sign that the words are gone.
            let answered_at = secret.answered_at(record, &entries).map(|time| time + READING_DELAY);
            let erased_at = answered_at.into_iter().chain(secret.settled_at).min().unwrap();
            let leak =
                entries.requests_with(&secret.word).find(|request| request.at > erased_at)?;
            Some(format!("{} in {:?}", secret.word, leak.text))
        });
        audit.check("messages unanswered after /forget", &self.ordinary_messages, |message| {
            let answer = message.text.replacen(KEEP, KEPT, 1);
            let times = entries.texts_in(message.chat).filter(|text| **text == answer).count();
            (times != 1).then(|| format!("{message:?} was answered {times} times"))
        });
    }
}

impl Secret {
    /// Returns when the answer to its `/forget`, whose record is given, reached the platform.
    fn answered_at(&self, record: &Record, entries: &Entries) -> Option<Instant> {
        let id = record.parts.first()?.fate.message_id()?;
        let mut posts = entries.scenario_posts[&self.place.chat].iter();
        posts.find(|post| post.id.to_string() == id.as_str()).map(|post| post.at)
    }
}
