//! What happens past each limit.

use claw_protocol::{Event, Message, Payload, Reaction, Segment, Sender};
use claw_store::{
    Action, Batch, Filter, Id, Ids, Job, Outcome, SqlStore, Step, Store as _, explain,
};
use jiff::Timestamp;

/// Returns a store with these events, and the id of the first.
async fn store_of(payloads: impl IntoIterator<Item = Payload>) -> (SqlStore, Id) {
    let store = SqlStore::in_memory().unwrap();
    let ids = Ids::after(Id::default());
    let now = Timestamp::now();
    let mut batch = Batch::default();
    let mut first = None;
    for payload in payloads {
        let id = ids.next(now);
        let address = "test:default:group:1".parse().unwrap();
        let mut event = Event::new(address, Sender::new("mei", ""), now, payload);
        event.key = id.to_string();
        batch.accept(Job::new(id, event), Vec::new());
        first.get_or_insert(id);
    }
    store.commit(batch.into()).await.unwrap();
    (store, first.unwrap())
}

fn message(id: usize, text: &str) -> Payload {
    Message::new(id.to_string(), vec![Segment::text(text)]).into()
}

async fn steps(store: &SqlStore, id: Id) -> String {
    let steps = explain(store, &id.to_string()).await.unwrap().remove(0).steps;
    steps.iter().map(|step| format!("{:.99}\n", step.action.to_string())).collect()
}

#[tokio::test]
async fn a_full_record_takes_only_its_last_steps_and_says_so() {
    let (store, id) = store_of([message(1, "hi")]).await;
    assert!(!steps(&store, id).await.contains("full"));
    let note = |text: &str| vec![Step::new(Timestamp::now(), Action::Note { text: text.into() })];
    let mut batch = Batch::default();
    batch.trace(id, note(&"x".repeat(Batch::MAX_TRACE_BYTES)));
    batch.trace(id, note("one more"));
    batch.conclude(id, Outcome::Silent.into(), note("the last"));
    store.commit(batch.into()).await.unwrap();
    let steps = steps(&store, id).await;
    assert!(!steps.contains("one more"), "{steps}");
    assert!(steps.contains("the last"), "{steps}");
    assert!(steps.contains("is full"), "{steps}");
}

#[tokio::test]
async fn an_explanation_says_when_related_records_are_left_out() {
    for (reactions, is_cut) in [(198, false), (201, true)] {
        let reactions = (0..reactions).map(|_| Reaction::new("1", "✅").into());
        let (store, id) = store_of([message(1, "hi")].into_iter().chain(reactions)).await;
        assert_eq!(steps(&store, id).await.contains("may not be shown"), is_cut);
    }
}

#[tokio::test]
async fn a_search_that_has_looked_through_enough_goes_on_at_the_next_page() {
    let hay = (1..=Filter::MAX_SCANNED as usize).map(|id| message(id, "hay"));
    let (store, id) = store_of([message(0, "needle")].into_iter().chain(hay)).await;
    let mut filter = Filter::default();
    filter.text = Some("needle".into());
    let page = store.journal(&filter, 10).await.unwrap();
    assert!(page.records.is_empty());
    assert!(page.next.is_some());
    filter.before = page.next;
    assert_eq!(store.journal(&filter, 10).await.unwrap().records[0].job.id, id);
}
