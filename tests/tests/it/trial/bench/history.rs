//! Fills a store as if its gateway had been talking for a week, which is quicker than real conversations.

use std::{sync::Arc, time::Duration};

use claw_memory::{Isolation, Memory};
use claw_protocol::{Address, Chat, Draft, Event, Message, Segment, Sender, transcript::Entry};
use claw_store::{
    Batch, Fate, Id, Ids, Job, Part, PartKey, Record, SessionKey, SqlStore, Store as _,
};
use fastrand::Rng;

use super::talk::{answer, sentence};
use crate::{
    stage::Stage,
    trial::{audit::read_journal, platform::Platform},
};

const WEEK: Duration = Duration::from_secs(7 * 86_400);
/// The default `memory_window`, which moves by half its length.
const WINDOW: usize = 50;

/// Adds `turns` turns to each of `sessions` private chats on Telegram: to the journal, the logs and the memories.
///
/// The store must hold one answered message, whose steps every new record copies. That message's session is erased.
pub(super) async fn fill(stage: &Stage, sessions: usize, turns: usize) {
    let store = SqlStore::open(&stage.path("data/claw.db")).unwrap();
    let sample = read_journal(&store, None).await.remove(0);
    let ids = Ids::after(Id::default());
    let mut rng = Rng::with_seed(3);
    let mut batch = Batch::default();
    batch.erase_session(sample.job.session.clone().unwrap());
    for turn in 0..turns {
        let time = sample.job.received_at() - WEEK / turns as u32 * (turns - turn) as u32;
        for (index, chat) in Platform::Telegram.private_chats(sessions).enumerate() {
            let key = PartKey { request: ids.next(time), id: ids.next(time) };
            let session = add_turn(&mut batch, &sample, chat, turn as u64, key, &mut rng);
            if turn + 1 == turns {
                // The chats' windows range from half full to full, as they do in a running gateway.
                let start = 2 * turns - WINDOW + 2 * (index % (WINDOW / 4));
                batch.advance(session.clone(), start as u64, Id::default());
                batch.mark_noted(session, 2 * turns as u64);
            }
        }
        if batch.changes().len() > 100_000 || turn + 1 == turns {
            store.commit(Arc::new(std::mem::take(&mut batch))).await.unwrap();
        }
    }
}

fn add_turn(
    batch: &mut Batch,
    sample: &Record,
    chat: i64,
    turn: u64,
    key: PartKey,
    rng: &mut Rng,
) -> SessionKey {
    let id = key.request;
    let agent = sample.job.agent.as_ref().unwrap();
    let account = sample.job.event.address.account.clone();
    let address = Address { account, chat: Chat::private(chat.to_string()) };
    let session = SessionKey::new(agent, &address);
    let said = sentence(rng);
    let answered = answer(rng);

    let message = Message::new(format!("past{id}"), vec![Segment::text(&said)]);
    let sender = Sender::new(chat.to_string(), "Tester");
    let mut job = Job::new(id, Event::new(address.clone(), sender, id.time(), message));
    job.agent = Some(agent.clone());
    job.session = Some(session.clone());
    batch.accept(job, Vec::new());
    let mut part = Part::new(key, address.clone(), Draft::plain(&answered));
    part.fate = Fate::Sent { message_id: Some(format!("past{}", key.id).into()) };
    batch.post(part);
    batch.conclude(id, sample.verdict.clone().unwrap(), sample.steps.clone());

    let entries = [(id, Entry::user(said)), (key.id, Entry::assistant(answered))];
    for (position, (name, entry)) in (2 * turn..).zip(entries) {
        let mut memory = Memory::new(name.to_string(), entry.text());
        memory.time = Some(id.time());
        memory.conversation = Some(session.to_string());
        batch.remember(Isolation::default().writes(agent, &address), memory);
        batch.log(session.clone(), position, id, entry);
    }
    session
}
