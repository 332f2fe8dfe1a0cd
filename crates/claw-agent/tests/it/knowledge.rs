use std::{
    fs,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use claw_agent::knowledge::Library;
use claw_memory::{Archive as _, Embedder, MemoryError, Purpose};
use claw_protocol::Chat;
use claw_store::SqlStore;
use claw_testkit::Stage;
use serde_json::json;
use tempfile::TempDir;

use crate::{result_of, secs};

fn handbook() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("ops/.git")).unwrap();
    for (name, text) in [
        ("ops/deploy.md", "# 发布\n\n先打标签。\n\n## 回滚\n\n先冻结队列。"),
        ("ops/.git/config", "回滚 hidden"),
        ("leave.txt", "Ask for a holiday a week ahead."),
        ("broken.pdf", "%PDF-1.4 and no more"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

async fn search(stage: &Stage, query: &str) -> String {
    result_of(stage, Chat::private("mei"), "search_knowledge", json!({ "query": query })).await
}

/// Takes `holiday` and `vacation` for one thing, and records each text that it embeds as a memory.
#[derive(Default)]
struct Synonyms(Mutex<Vec<String>>);

#[async_trait]
impl Embedder for Synonyms {
    fn name(&self) -> &str {
        "synonyms"
    }

    async fn embed(
        &self,
        texts: &[String],
        purpose: Purpose,
    ) -> Result<Vec<Vec<f32>>, MemoryError> {
        if purpose == Purpose::Memory {
            self.0.lock().unwrap().extend_from_slice(texts);
        }
        let vector = |text: &String| match text.contains("holiday") || text.contains("vacation") {
            true => vec![1.0, 0.0],
            false => vec![0.0, 1.0],
        };
        Ok(texts.iter().map(vector).collect())
    }
}

#[tokio::test(start_paused = true)]
async fn a_hit_names_its_place_and_a_search_sees_the_files_as_they_are() {
    let folder = handbook();
    let stage =
        Stage::start(|config| config.agents[0].settings.knowledge = vec![folder.path().into()])
            .await;
    assert_eq!(
        search(&stage, "怎么回滚").await,
        "[ops/deploy.md > 发布 > 回滚]\n## 回滚\n\n先冻结队列。\n\n[Files in the library that could not be read: 1.]"
    );

    fs::write(folder.path().join("ops/deploy.md"), "回滚只需按红色按钮。").unwrap();
    fs::remove_file(folder.path().join("broken.pdf")).unwrap();
    assert_eq!(search(&stage, "怎么回滚").await, "[ops/deploy.md]\n回滚只需按红色按钮。");
    fs::remove_dir_all(folder.path().join("ops")).unwrap();
    assert_eq!(search(&stage, "怎么回滚").await, "Nothing was found.");
}

#[tokio::test(start_paused = true)]
async fn a_folder_that_vanishes_keeps_its_index_and_shows_in_health() {
    let folder = handbook();
    let stage =
        Stage::start(|config| config.agents[0].settings.knowledge = vec![folder.path().into()])
            .await;
    stage.engine.drain().await;
    folder.close().unwrap();
    let found = search(&stage, "holiday").await;
    assert!(found.contains("a week ahead") && found.contains("out of date"), "{found}");
    assert_eq!(stage.engine.health().memory_errors.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn agents_share_a_folder_which_is_embedded_once_and_erased_when_nobody_has_it() {
    let folder = handbook();
    let embedder = Arc::new(Synonyms::default());
    let mut stage = Stage::start(|config| {
        config.agents[0].settings.knowledge = vec![folder.path().into()];
        let mut other = config.agents[0].clone();
        other.id = "other".into();
        config.agents.push(other);
        for agent in &config.agents {
            config.embedders.insert(agent.id.clone(), embedder.clone());
        }
    })
    .await;
    stage.engine.drain().await;
    stage.crash(secs(1)).await;
    assert!(search(&stage, "vacation").await.starts_with("[leave.txt]"));
    assert_eq!(
        embedder.0.lock().unwrap().iter().filter(|text| text.contains("holiday")).count(),
        1
    );

    stage.config.agents.iter_mut().for_each(|agent| agent.settings.knowledge.clear());
    stage.reload().await;
    tokio::time::sleep(secs(3700)).await;
    assert_eq!(stage.store.scopes("%knowledge").await.unwrap(), []);
    assert!(search(&stage, "vacation").await.contains("no tool named"));
}

#[tokio::test]
async fn a_file_is_read_again_only_when_it_changes() {
    let folder = handbook();
    #[cfg(unix)]
    std::os::unix::fs::symlink("leave.txt", folder.path().join("link.txt")).unwrap();
    let store = Arc::new(SqlStore::in_memory().unwrap());
    let index = async || {
        let library = Library::new(store.clone(), [folder.path()], None);
        library.folders()[0].index(&|_| {}).await.unwrap()
    };
    let first = index().await;
    assert_eq!((first.files, first.read), (2, 3));
    assert!(first.unreadable[0].1.contains("damaged"));
    assert_eq!(first.unreadable.len(), 1 + usize::from(cfg!(unix)));

    let second = index().await;
    assert_eq!((second.files, second.read, second.unreadable), (2, 0, first.unreadable));
}
