//! What an [`Archive`](claw_memory::Archive) must do.

use claw_memory::{IndexBlock, Memory, Merged, Scope};
use claw_store::{Batch, Store};

/// Checks a store's [`Archive`](claw_memory::Archive). `empty` is called for a new, empty store before each check.
pub async fn archive<S: Store>(empty: impl AsyncFn() -> S) {
    memories_come_back_whole_and_in_order(&empty().await).await;
    forgetting_is_noticed_and_frees_no_number(&empty().await).await;
    a_merge_writes_only_what_differs(&empty().await).await;
    vectors_follow_their_memories_and_their_model(&empty().await).await;
    a_block_of_the_index_never_outlasts_one_of_its_memories(&empty().await).await;
}

fn memory(id: &str, conversation: &str) -> Memory {
    let mut memory = Memory::new(id, "nul \0 and 汉字");
    memory.speaker = Some("Mei".into());
    memory.time = "2027-01-15T08:00:00.123456789Z".parse().ok();
    memory.conversation = Some(conversation.into());
    memory
}

async fn remember(store: &dyn Store, scope: &Scope, memories: &[Memory]) {
    let mut batch = Batch::default();
    for memory in memories {
        batch.remember(scope.clone(), memory.clone());
    }
    store.commit(batch.into()).await.unwrap();
}

async fn forget(store: &dyn Store, scope: &Scope, conversation: Option<&str>) {
    let mut batch = Batch::default();
    batch.forget(scope.clone(), conversation.map(Into::into));
    store.commit(batch.into()).await.unwrap();
}

async fn numbers(store: &dyn Store, scope: &Scope) -> Vec<u64> {
    let page = store.memories(scope, 0, 100).await.unwrap();
    page.memories.iter().map(|(number, _)| *number).collect()
}

async fn ids(store: &dyn Store, scope: &Scope) -> String {
    let page = store.memories(scope, 0, 100).await.unwrap();
    page.memories.into_iter().map(|(_, memory)| memory.id).collect()
}

async fn memories_come_back_whole_and_in_order(store: &dyn Store) {
    let ours = "main".into();
    let theirs = "main:test:default:private:1".into();
    let memories = [memory("c", "x"), Memory::new("b", "bare"), memory("a", "y")];
    remember(store, &ours, &memories).await;
    remember(store, &theirs, &[memory("z", "x")]).await;
    remember(store, &"other".into(), &[memory("z", "x")]).await;
    assert_eq!(ids(store, &ours).await, "cba");

    let all = numbers(store, &ours).await;
    let page = store.memories(&ours, all[0], 1).await.unwrap();
    assert_eq!(page.memories, [(all[1], memories[1].clone())]);
    let found = store.memories_at(&ours, vec![all[2], all[2] + 100, all[0]]).await.unwrap();
    assert_eq!(found, [Some(memories[2].clone()), None, Some(memories[0].clone())]);
    let tallies =
        store.scopes("main").await.unwrap().into_iter().map(|tally| (tally.scope, tally.memories));
    assert_eq!(tallies.collect::<Vec<_>>(), [(ours, 3), (theirs, 1)]);
}

async fn forgetting_is_noticed_and_frees_no_number(store: &dyn Store) {
    let ours = "main".into();
    let theirs = "other".into();
    let revision = async || store.memories(&ours, 0, 1).await.unwrap().revision;
    let first = revision().await;
    remember(store, &ours, &[memory("a", "x"), memory("b", "y")]).await;
    remember(store, &theirs, &[memory("z", "y")]).await;
    assert_eq!(revision().await, first);
    let last = numbers(store, &ours).await[1];

    forget(store, &ours, Some("y")).await;
    let second = revision().await;
    assert_eq!(ids(store, &ours).await, "a");
    forget(store, &ours, None).await;
    assert!(first != second);
    assert!(![first, second].contains(&revision().await));
    remember(store, &ours, &[memory("c", "x")]).await;
    assert!(matches!(numbers(store, &ours).await[..], [number] if number > last));
    assert_eq!(ids(store, &theirs).await, "z");
}

async fn a_merge_writes_only_what_differs(store: &dyn Store) {
    let scope = "main".into();
    let merge = async |conversation, memories: &[Memory]| {
        let merged = store.merge_memories(&scope, conversation, memories.into()).await;
        let Merged { added, deleted } = merged.unwrap();
        (added, deleted, ids(store, &scope).await)
    };
    let a = memory("a", "x");
    let b = memory("b", "x");
    let c = memory("c", "y");
    assert_eq!(merge(None, &[a.clone(), b.clone(), c]).await, (3, 0, "abc".into()));
    assert_eq!(merge(None, &[a]).await, (0, 0, "abc".into()));
    assert_eq!(merge(None, &[Memory::new("a", "changed")]).await, (1, 1, "bca".into()));
    assert_eq!(merge(Some("x"), &[b, memory("d", "x")]).await, (1, 0, "bcad".into()));
    assert_eq!(merge(Some("x"), &[]).await, (0, 2, "ca".into()));
}

async fn vectors_follow_their_memories_and_their_model(store: &dyn Store) {
    let scope = "main".into();
    remember(store, &scope, &[memory("a", "x"), memory("b", "y"), memory("c", "y")]).await;
    let all = numbers(store, &scope).await;
    let vector = |at: usize| (all[at], vec![-127, 0, at as i8]);
    let waiting = async |model| store.unembedded(&scope, model, 100).await.unwrap().len();
    let stored = async |model| store.vectors(&scope, model, 0, 100).await.unwrap();

    store.put_vectors(&scope, "one", vec![vector(0), vector(1)]).await.unwrap();
    assert_eq!(waiting("one").await, 1);
    assert_eq!(waiting("two").await, 3);
    assert_eq!(store.vectors(&scope, "one", all[0], 100).await.unwrap(), [vector(1)]);
    let tally = store.scopes("").await.unwrap().remove(0);
    assert_eq!(tally.vectors, 2);
    assert_eq!(tally.model.as_deref(), Some("one"));

    // A vector may arrive after its memory was forgotten.
    forget(store, &scope, Some("y")).await;
    store.put_vectors(&scope, "one", vec![vector(2)]).await.unwrap();
    assert_eq!(stored("one").await, [vector(0)]);

    store.put_vectors(&scope, "two", vec![vector(0)]).await.unwrap();
    assert_eq!((stored("one").await, stored("two").await), (vec![], vec![vector(0)]));
}

/// A store need not keep blocks. One that does must delete them, however their memories go.
async fn a_block_of_the_index_never_outlasts_one_of_its_memories(store: &dyn Store) {
    let scope = "main".into();
    let block = |memories| IndexBlock::new(0, memories, vec![0, 255, memories as u8]);
    let put = async |memories| store.put_index_block(&scope, block(memories)).await.unwrap();
    let stored = async || store.index_block(&scope, 0).await.unwrap();
    remember(store, &scope, &[memory("a", "x"), memory("b", "y"), memory("c", "z")]).await;
    remember(store, &"other".into(), &[memory("a", "x")]).await;
    put(3).await;
    if stored().await.is_none() {
        return;
    }
    forget(store, &scope, Some("nobody")).await;
    forget(store, &"other".into(), None).await;
    assert_eq!(stored().await, Some(block(3)));
    assert_eq!(store.index_block(&scope, 1).await, Ok(None));

    forget(store, &scope, Some("x")).await;
    assert_eq!(stored().await, None);
    put(3).await;
    assert_eq!(stored().await, None, "it was made before the deletion");
    put(2).await;
    assert_eq!(stored().await, Some(block(2)));
    store.merge_memories(&scope, Some("y"), Vec::new()).await.unwrap();
    assert_eq!(stored().await, None);

    if store.can_amend() {
        put(1).await;
        let mut batch = Batch::default();
        batch.unremember(scope.clone(), "c".to_owned());
        store.commit(batch.into()).await.unwrap();
        assert_eq!(stored().await, None);
    }
}
