//! Bursts of quick messages in chats that debounce and steer, sent into a fault or a kill. On QQ one of each is withdrawn.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use claw_store::{Action, Cause, Outcome, Record, SqlStore, Store as _};
use fastrand::Rng;
use serde_json::{Value, json};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

use crate::{
    stage::Stage,
    trial::{
        audit::Audit,
        ledger::Ledger,
        model::{HURRY, SECRET},
        platform::{Place, Platform},
        sent::Sent,
        wait_until,
    },
};

pub(super) const CHATS: [i64; 2] = [240_005, 290_005];
const DEBOUNCE_MS: u64 = 100;
/// The pauses within a burst reach from well inside the debounce to the middle of a model call.
const MAX_GAP_MS: u64 = 300;
const BURST: usize = 4;

#[derive(Default)]
pub(super) struct Steering {
    bursts: JoinSet<Vec<Hurried>>,
    messages: Vec<Hurried>,
    next_number: usize,
}

struct Hurried {
    sent: Sent,
    is_withdrawn: bool,
    /// When the store was first seen to have carried out its withdrawal.
    erased_at: Option<Instant>,
}

pub(super) fn configure(config: &mut Value) {
    for (channel, chat) in ["onebot", "telegram"].into_iter().zip(CHATS) {
        let policy = json!({ "queue": "steer", "debounce_ms": DEBOUNCE_MS });
        config["channels"][channel]["chats"] = json!({ format!("private:{chat}"): policy });
    }
}

impl Steering {
    /// Starts a burst in each chat, and does not wait.
    pub(super) fn hurry(&mut self, stage: &Arc<Stage>, rng: &mut Rng) {
        for chat in CHATS {
            self.bursts.spawn(burst(Arc::clone(stage), chat, self.next_number, rng.fork()));
            self.next_number += BURST;
        }
    }

    /// Waits for the outcomes so far, and then sends a burst that meets no trouble and shows what the model still sees.
    pub(super) async fn settle(&mut self, stage: &Arc<Stage>, store: &SqlStore, rng: &mut Rng) {
        self.wait_for_outcomes(store).await;
        self.hurry(stage, rng);
        self.wait_for_outcomes(store).await;
    }

    async fn wait_for_outcomes(&mut self, store: &SqlStore) {
        let first = self.messages.len();
        while let Some(burst) = self.bursts.join_next().await {
            self.messages.extend(burst.unwrap());
        }
        // A message that is withdrawn while no gateway listens never arrives.
        for message in self.messages[first..].iter().filter(|message| !message.is_withdrawn) {
            message.sent.settled(store).await;
        }
        let is_idle = async || {
            let open = store.open_jobs().await.unwrap();
            open.iter().all(|job| {
                CHATS.iter().all(|chat| job.address.chat.id.as_str() != chat.to_string())
            })
        };
        assert!(wait_until(is_idle).await, "the steered chats did not come to rest");
        for message in &mut self.messages[first..] {
            let is_applied = |record: &Record| {
                record.job.cause() == Some(&Cause::Amendment) && record.verdict.is_some()
            };
            if message.sent.records(store).await.iter().any(is_applied) {
                message.erased_at = Some(Instant::now());
            }
        }
    }

    pub(super) async fn audit(&self, audit: &mut Audit, ledger: &Ledger, store: &SqlStore) {
        let mut messages = Vec::new();
        for message in &self.messages {
            messages.push((message, message.sent.records(store).await.into_iter().next()));
        }
        let unconfirmed = unconfirmed_words(messages.iter().flat_map(|(_, record)| record));
        let entries = ledger.entries();
        let times_answered = |message: &Hurried| {
            let words = entries.texts_in(message.sent.chat).flat_map(|text| text.split(' '));
            words.filter(|word| *word == message.word()).count()
        };
        audit.check("steered messages lost or doubled", &messages, |(message, record)| {
            let record = record.as_ref().filter(|record| record.job.event.message().is_some());
            let verdict = record.map(|record| record.outcome().to_string());
            let is_right = match (verdict.as_deref(), times_answered(message)) {
                (Some("replied" | "merged" | "unconfirmed"), 1) => true,
                (Some("merged" | "unconfirmed"), 0) => {
                    Platform::of(message.sent.chat) == Platform::Telegram
                        && unconfirmed.contains(message.word())
                }
                (Some("cancelled (recalled)") | None, 0) => message.is_withdrawn,
                _ => false,
            };
            (!is_right).then(|| {
                format!(
                    "{:?}: {verdict:?}, answered {} times",
                    message.sent,
                    times_answered(message)
                )
            })
        });
        let erased = self.messages.iter().filter_map(|message| Some((message, message.erased_at?)));
        audit.check("withdrawn words shown to the model", erased, |(message, erased_at)| {
            // Notes that were being taken at the time may keep the words.
            let mut turns =
                entries.requests_with(&message.sent.text).filter(|request| !request.is_for_notes);
            let leak = turns.find(|request| request.at > erased_at)?;
            Some(format!("{:?} in {:?}", message.sent, leak.text))
        });
        let records = messages.iter().flat_map(|(_, record)| record);
        let merged = records.filter(|record| record.outcome().outcome == Outcome::Merged);
        audit.check("merges that are not explained", merged, |record| {
            let names_turn = |action: &Action| matches!(action, Action::Note { text } if text.contains("the turn of request"));
            (!record.steps.iter().any(|step| names_turn(&step.action))).then(|| record.job.id.to_string())
        });
    }
}

impl Hurried {
    fn word(&self) -> &str {
        self.sent.text.split_once(' ').unwrap().1
    }
}

async fn burst(stage: Arc<Stage>, chat: i64, first_number: usize, mut rng: Rng) -> Vec<Hurried> {
    let mut messages = Vec::new();
    for number in first_number..first_number + BURST {
        // The final letter keeps one word from being the start of another.
        let sent = Sent::send(&stage, Place::private(chat), format!("{HURRY} {SECRET}{number}h"));
        messages.push(Hurried { sent, is_withdrawn: false, erased_at: None });
        sleep(Duration::from_millis(rng.u64(..MAX_GAP_MS))).await;
    }
    if Platform::of(chat) == Platform::OneBot {
        let message = &mut messages[rng.usize(..BURST)];
        stage.qq.recall(message.sent.id);
        message.is_withdrawn = true;
    }
    messages
}

/// Returns the words of the answers that may not have arrived.
fn unconfirmed_words<'a>(records: impl Iterator<Item = &'a Record>) -> BTreeSet<String> {
    let unconfirmed = records.filter(|record| record.outcome().outcome == Outcome::Unconfirmed);
    let texts: Vec<_> =
        unconfirmed.flat_map(|record| &record.parts).map(|part| part.draft.text()).collect();
    texts.iter().flat_map(|text| text.split(' ')).map(String::from).collect()
}
