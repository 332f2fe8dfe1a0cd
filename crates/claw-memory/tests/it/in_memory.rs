//! Adding and finding without a database. `claw-testkit` runs the archive's conformance suite.

use std::sync::Arc;

use claw_memory::{InMemoryArchive, Memory, MemoryError, Recall, Scope};
use claw_store::SqlStore;

async fn texts(recall: &Recall, scope: &str, words: &str) -> Vec<String> {
    let hits = recall.find(&scope.into(), words).await.unwrap();
    hits.into_iter().map(|hit| hit.memory.text).collect()
}

#[tokio::test]
async fn what_is_added_is_found_at_once_in_its_own_scope_on_any_archive() {
    let scope = Scope::from("main");
    for recall in [Recall::in_memory(), Recall::new(Arc::new(SqlStore::in_memory().unwrap()))] {
        assert!(texts(&recall, "main", "bicycle").await.is_empty());
        recall.add(&scope, "Mei bought a bicycle.").await.unwrap();
        recall.add(&scope, "Mei bought a bicycle.".to_owned()).await.unwrap();
        assert_eq!(texts(&recall, "main", "bicycles").await, ["Mei bought a bicycle."]);
        assert!(texts(&recall, "other", "bicycle").await.is_empty());

        recall.add(&scope, Memory::new("li", "Li lives in Oslo.")).await.unwrap();
        assert_eq!(texts(&recall, "main", "Oslo").await, ["Li lives in Oslo."]);
        recall.add(&scope, Memory::new("li", "Li lives in Bergen.")).await.unwrap();
        assert_eq!(texts(&recall, "main", "lives").await, ["Li lives in Bergen."]);
    }
}

#[tokio::test]
async fn a_full_archive_refuses_a_whole_write_and_has_room_again_after_forgetting() {
    let archive = Arc::new(InMemoryArchive::new().with_max_bytes(12));
    let recall = Recall::new(archive.clone());
    let scope = Scope::from("main");
    recall.add(&scope, Memory::new("1", "apple")).await.unwrap();

    let too_many = vec![Memory::new("1", "lemon"), Memory::new("2", "banana")];
    let refused = recall.add_all(&scope, too_many).await;
    assert!(matches!(refused, Err(MemoryError::Archive(why)) if why.contains("full")));
    assert_eq!(texts(&recall, "main", "apple lemon banana").await, ["apple"]);

    archive.forget(&scope, None);
    recall.erased(&scope);
    recall.add(&scope, Memory::new("2", "banana")).await.unwrap();
    assert_eq!(texts(&recall, "main", "apple banana").await, ["banana"]);
}
