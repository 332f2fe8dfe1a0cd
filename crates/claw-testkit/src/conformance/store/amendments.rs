//! What a store must do if it says that it [can amend](Store::can_amend).

use claw_memory::{Memory, Scope};
use claw_protocol::{Message, transcript::Entry};
use claw_store::{SessionKey, Store, StoreError};

use super::{GROUP, commit, id, job};

pub(super) async fn one_message_changes_and_nothing_else(store: &dyn Store) {
    let session = SessionKey::from("main");
    let scope = Scope::from("main");
    let stored = commit(store, |batch| {
        for (position, name) in [(0, "first"), (1, "second")] {
            batch.accept(job(position, GROUP, name), Vec::new());
            batch.log(session.clone(), position as u64, id(position), Entry::user(name));
            batch.remember(scope.clone(), Memory::new(name, name));
        }
    });
    stored.await.unwrap();
    let last_number = store.memories(&scope, 0, 10).await.unwrap().memories[1].0;
    store.put_vectors(&scope, "model", vec![(last_number, vec![1])]).await.unwrap();

    let withdrawn = Message::new("second", Vec::new()).with_is_withdrawn(true);
    let amended = commit(store, |batch| {
        batch.amend(id(1), withdrawn.clone());
        batch.amend(id(7), withdrawn.clone());
        batch.rewrite(session.clone(), 1, Entry::user("gone"));
        batch.unremember(scope.clone(), "second".into());
        batch.unremember(scope.clone(), "never there".into());
        batch.remember(scope.clone(), Memory::new("third", "third"));
    });
    amended.await.unwrap();

    assert_eq!(store.record(id(0)).await.unwrap().unwrap().job, job(0, GROUP, "first"));
    let event = store.record(id(1)).await.unwrap().unwrap().job.event;
    assert_eq!((event.message(), event.sender.name.as_str()), (Some(&withdrawn), "Mei"));
    let log = store.log(&session, 0, 10).await.unwrap();
    let log: Vec<_> = log.iter().map(|logged| (logged.request, logged.entry.text())).collect();
    assert_eq!(log, [(id(0), "first"), (id(1), "gone")]);
    let memories = store.memories(&scope, 0, 10).await.unwrap().memories;
    assert_eq!(
        memories.iter().map(|(_, memory)| &memory.id).collect::<Vec<_>>(),
        ["first", "third"]
    );
    assert!(memories[1].0 > last_number, "the number of a deleted memory was used again");
    assert_eq!(store.vectors(&scope, "model", 0, 10).await.unwrap(), []);

    let past_the_end =
        commit(store, |batch| batch.rewrite(session.clone(), 2, Entry::user("new"))).await;
    assert!(matches!(past_the_end, Err(StoreError::Conflict(_))));
}
