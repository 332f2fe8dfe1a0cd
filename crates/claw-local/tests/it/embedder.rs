use std::{fs, path::Path};

use axum::http::StatusCode;
use claw_local::{LocalEmbedder, MAX_TEXT_BYTES, ModelSource, RETRY_AFTER};
use claw_memory::{Embedder as _, Purpose};
use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::{
    hub::{Fault, Hub},
    tiny,
};

/// The tiny model's vector for "rain snow 雨", by a separate implementation in NumPy.
const EXPECTED: [f32; 8] =
    [0.3085, -0.10888, 0.17909, -0.62948, 0.29459, -0.35115, -0.11933, 0.49023];

/// The tiny model in a folder, with some files changed.
fn model(changes: &[(&'static str, Vec<u8>)]) -> (TempDir, LocalEmbedder) {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("1_Pooling")).unwrap();
    for (path, bytes) in tiny::files().into_iter().chain(changes.iter().cloned()) {
        fs::write(folder.path().join(path), bytes).unwrap();
    }
    let embedder = LocalEmbedder::new(ModelSource::folder(folder.path()));
    (folder, embedder)
}

fn remote(hub: &Hub, cache: &Path) -> LocalEmbedder {
    LocalEmbedder::new(ModelSource::repository(cache, hub.repository()))
}

async fn embed_one(embedder: &LocalEmbedder, text: &str, purpose: Purpose) -> Vec<f32> {
    embedder.embed(&[text.into()], purpose).await.unwrap().remove(0)
}

fn is_close(a: &[f32], b: &[f32]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-4)
}

#[tokio::test]
async fn the_vector_is_the_expected_one() {
    let (_folder, embedder) = model(&[]);
    let vector = embed_one(&embedder, "Rain snow雨", Purpose::Memory).await;
    assert!(is_close(&vector, &EXPECTED), "{vector:?}");
}

#[tokio::test]
async fn a_vector_does_not_depend_on_its_batch() {
    let (_folder, embedder) = model(&[]);
    let mut random = fastrand::Rng::with_seed(7);
    let mut text = || {
        (0..random.usize(..20))
            .map(|_| random.choice(["rain ", "sun ", "雪", "🙂 "]).unwrap())
            .collect()
    };
    let texts: Vec<String> = (0..80).map(|_| text()).collect();

    let vectors = embedder.embed(&texts, Purpose::Memory).await.unwrap();
    assert_eq!(vectors.len(), texts.len());
    for (text, vector) in texts.iter().zip(vectors) {
        assert!(is_close(&vector, &embed_one(&embedder, text, Purpose::Memory).await), "{text}");
    }
}

#[tokio::test]
async fn a_long_text_is_cut() {
    let (_folder, embedder) =
        model(&[("sentence_bert_config.json", r#"{"max_seq_length":8}"#.into())]);
    let embed = async |text: &str| embed_one(&embedder, text, Purpose::Memory).await;
    assert_eq!(embed(&"雨".repeat(MAX_TEXT_BYTES)).await, embed(&"雨".repeat(6)).await);
    assert_eq!(embed(&format!("sun{}rain", " ".repeat(MAX_TEXT_BYTES))).await, embed("sun").await);
}

#[tokio::test]
async fn prefixes_and_pooling_come_from_the_folder() {
    let prompts = r#"{"prompts":{"query":"ask ","document":"","passage":"tell "}}"#;
    let (_a, plain) = model(&[]);
    let (_b, prompted) = model(&[("config_sentence_transformers.json", prompts.into())]);
    let (_c, first) =
        model(&[("1_Pooling/config.json", r#"{"pooling_mode_cls_token":true}"#.into())]);

    for (purpose, text) in [(Purpose::Query, "ask rain"), (Purpose::Memory, "tell rain")] {
        assert_eq!(
            embed_one(&prompted, "rain", purpose).await,
            embed_one(&plain, text, purpose).await
        );
        assert!(!is_close(
            &embed_one(&first, text, purpose).await,
            &embed_one(&plain, text, purpose).await
        ));
    }
}

#[tokio::test]
async fn a_folder_that_cannot_work_says_why() {
    let config = |key: &str, value| {
        let mut config = tiny::config();
        config[key] = value;
        ("config.json", config.to_string().into())
    };
    for (change, words) in [
        (config("model_type", json!("mpnet")), "`model_type` is `mpnet`"),
        (config("num_attention_heads", json!(0)), "a multiple"),
        (config("intermediate_size", json!(13)), "has the shape"),
        (config("num_hidden_layers", json!(3)), "no tensor `encoder.layer.2"),
        (config("max_position_embeddings", json!(1)), "only 1 tokens"),
        (("tokenizer.json", "{".into()), "tokenizer.json: "),
        (("model.safetensors", "version https://example.com".into()), "git lfs"),
        (("model.safetensors", tiny::files()["model.safetensors"][..6000].into()), "cut off"),
        (("modules.json", r#"[{"path":"2_Dense","type":"models.Dense"}]"#.into()), "Dense"),
        (("1_Pooling/config.json", r#"{"pooling_mode":"max"}"#.into()), "by max"),
    ] {
        let (_folder, embedder) = model(&[change]);
        let error = embedder.load().await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_load_outlives_its_callers_and_happens_once() {
    let hub = Hub::start(tiny::files()).await;
    let cache = tempdir().unwrap();
    hub.state.send_modify(|state| state.held = true);
    let embedder = remote(&hub, cache.path());
    assert_eq!(embedder.name(), "local:owner/tiny");
    assert!(embedder.embed(&[], Purpose::Query).await.unwrap().is_empty());
    assert_eq!(fs::read_dir(cache.path()).unwrap().count(), 0);

    let mut state = hub.state.subscribe();
    for _ in 0..10 {
        tokio::select! {
            biased;
            _ = embed_one(&embedder, "rain", Purpose::Query) => panic!("the hub is held"),
            _ = state.wait_for(|state| !state.requests.is_empty()) => {}
        }
    }
    hub.state.send_modify(|state| state.held = false);
    state.wait_for(|state| state.requests.len() == tiny::files().len()).await.unwrap();

    assert_eq!(embed_one(&embedder, "rain", Purpose::Query).await.len(), 8);
    assert_eq!(hub.offsets().len(), tiny::files().len());
}

#[tokio::test]
async fn a_failure_is_repeated_for_a_while_and_then_tried_again() {
    let hub = Hub::start(tiny::files()).await;
    let cache = tempdir().unwrap();
    hub.fail([Fault::Status(StatusCode::SERVICE_UNAVAILABLE)]);
    let embedder = remote(&hub, cache.path());

    let error = embedder.load().await.unwrap_err();
    assert_eq!(embedder.load().await, Err(error));
    assert_eq!(hub.offsets().len(), 1);

    tokio::time::pause();
    tokio::time::advance(RETRY_AFTER).await;
    tokio::time::resume();
    embedder.load().await.unwrap();
}
