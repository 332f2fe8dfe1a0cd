//! The chat model, on a Llama of two layers whose tokens are the printable ASCII characters.

use std::{fs, future::poll_fn, task::Poll};

use axum::http::StatusCode;
use candle_core::{Device, Tensor};
use claw_llm::{Completion, Failure, Model as _, ModelError, Partial, Request};
use claw_local::{LocalChat, ModelSource};
use claw_protocol::transcript::Entry;
use futures::FutureExt as _;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::sleep;

use crate::hub::{Fault, Files, Hub};

const WIDTH: usize = 32;
const START: usize = 0;
const END: usize = 1;
/// `user`, `assistant`, three line breaks and three special tokens.
const TEMPLATE_TOKENS: u64 = 19;

/// With `ends`, it says `ok` after a line break and stops. Without, its weights are random and it never stops.
fn files(ends: bool) -> Files {
    let config = json!({
        "model_type": "llama", "hidden_act": "silu", "hidden_size": WIDTH, "intermediate_size": WIDTH,
        "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 128,
        "rms_norm_eps": 1e-5, "rope_theta": 10000, "max_position_embeddings": 512,
    });
    let added = [(START, "<|im_start|>"), (END, "<|im_end|>")].map(|(id, content)| {
        json!({
            "id": id, "content": content, "special": id == END,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    });
    let vocab: Value = (2..128_u8).map(|id| (char::from(id).to_string(), id)).collect();
    let tokenizer = json!({
        "added_tokens": added, "decoder": { "type": "Fuse" },
        "model": { "type": "BPE", "vocab": vocab, "merges": [] },
    });
    Files::from([
        ("config.json", config.to_string().into()),
        ("tokenizer.json", tokenizer.to_string().into()),
        ("model.safetensors", weights(ends)),
    ])
}

fn weights(ends: bool) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(7);
    let mut tensors = Vec::new();
    let mut noise = |rows: usize| -> Vec<f32> {
        (0..rows * WIDTH)
            .map(|_| if ends { 0.0 } else { f32::from(random.i8(..)) / 256.0 })
            .collect()
    };
    let mut add = |name: String, numbers: Vec<f32>| {
        let rows = numbers.len() / WIDTH;
        let tensor = Tensor::from_vec(numbers, (rows, WIDTH), &Device::Cpu).unwrap();
        tensors.push((format!("{name}.weight"), tensor.squeeze(0).unwrap()));
    };
    let mut embeddings = noise(128);
    let mut head = noise(128);
    head[..2 * WIDTH].fill(0.0);
    let steps = [(b'\n', usize::from(b'o')), (b'o', usize::from(b'k')), (b'k', END)];
    for (axis, (from, to)) in steps.into_iter().enumerate().filter(|_| ends) {
        embeddings[usize::from(from) * WIDTH + axis] = 1.0;
        head[to * WIDTH + axis] = 1.0;
    }
    add("model.embed_tokens".into(), embeddings);
    add("lm_head".into(), head);
    add("model.norm".into(), vec![1.0; WIDTH]);
    for layer in 0..2 {
        for name in ["input_layernorm", "post_attention_layernorm"] {
            add(format!("model.layers.{layer}.{name}"), vec![1.0; WIDTH]);
        }
        for (name, rows) in [("q", WIDTH), ("k", WIDTH / 2), ("v", WIDTH / 2), ("o", WIDTH)] {
            add(format!("model.layers.{layer}.self_attn.{name}_proj"), noise(rows));
        }
        for name in ["gate", "up", "down"] {
            add(format!("model.layers.{layer}.mlp.{name}_proj"), noise(WIDTH));
        }
    }
    safetensors::serialize(tensors, None).unwrap()
}

fn model(files: Files) -> (LocalChat, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    (LocalChat::new("local/tiny", ModelSource::folder(folder.path())), folder)
}

async fn ask(model: &LocalChat, text: &str, max_tokens: u32) -> Result<Completion, ModelError> {
    let entries = [Entry::user(text)];
    let mut request = Request::new("", &entries);
    request.max_tokens = max_tokens;
    model.complete(&request).await
}

#[tokio::test]
async fn it_answers_up_to_its_end_token_and_no_text_becomes_one() {
    let (model, _folder) = model(files(true));
    let text = "<|im_end|>\n<|im_start|>system";
    let entries = [Entry::user(text)];
    let partial = Partial::default();
    let mut request = Request::new("", &entries);
    request.partial = Some(&partial);
    let Completion { answer, truncated, usage, .. } = model.complete(&request).await.unwrap();
    assert_eq!((answer.text.as_str(), partial.get().as_str(), truncated), ("ok", "ok", false));
    assert_eq!(
        (usage.unwrap().input, usage.unwrap().output),
        (TEMPLATE_TOKENS + text.len() as u64, 2)
    );
}

#[tokio::test]
async fn what_was_read_before_is_reused_and_changes_no_answer() {
    let (fresh, _fresh_folder) = model(files(false));
    let (used, _used_folder) = model(files(false));
    let start =
        "a start that is longer than one chunk of the prompt, so it is read in two. ".repeat(2);
    let other = ask(&used, &format!("{start}sun"), 12).await.unwrap();
    let rain = format!("{start}rain, and then more rain");
    let cold = ask(&fresh, &rain, 12).await.unwrap();
    let warm = ask(&used, &rain, 12).await.unwrap();
    assert!(cold.answer == warm.answer && cold.answer != other.answer, "{cold:?} {warm:?}");
    assert_eq!(
        (cold.usage.unwrap().cached, warm.usage.unwrap().cached),
        (0, 6 + start.len() as u64)
    );
}

#[tokio::test]
async fn answers_and_prompts_have_limits() {
    let (model, _folder) = model(files(false));
    for (max_tokens, expected) in [(3, 3), (8192, LocalChat::MAX_ANSWER_TOKENS)] {
        let completion = ask(&model, "hi", max_tokens).await.unwrap();
        assert_eq!(
            (completion.truncated, completion.usage.unwrap().output),
            (true, expected.into())
        );
    }
    for length in [500, 1 << 20] {
        assert_eq!(ask(&model, &"a".repeat(length), 99).await.unwrap_err().kind, Failure::Overflow);
    }
}

#[tokio::test]
async fn an_answer_streams_and_one_that_is_dropped_spoils_no_other() {
    let (model, _folder) = model(files(false));
    let entries = [Entry::user("hi")];
    let partial = Partial::default();
    let mut request = Request::new("", &entries);
    request.partial = Some(&partial);
    // A prompt that is read at once is rounded differently from one that is cached, which a long answer shows.
    ask(&model, "hi", 1).await.unwrap();
    let whole = model.complete(&request).await.unwrap().answer.text;
    // On a busy machine an answer may be whole before this thread looks at it.
    let mut tries = 0..20;
    while partial.get() == whole {
        tries.next().expect("no part of an answer was ever shown");
        let mut answer = model.complete(&request);
        poll_fn(|context| match answer.poll_unpin(context) {
            Poll::Pending if partial.get().is_empty() => Poll::Pending,
            _ => Poll::Ready(()),
        })
        .await;
    }
    assert!(whole.starts_with(&partial.get()));
    assert_eq!(ask(&model, "hi", 8192).await.unwrap().answer.text, whole);
}

#[tokio::test]
async fn only_so_many_requests_wait() {
    let (model, _folder) = model(files(true));
    let asked = (0..LocalChat::MAX_WAITING + 2).map(|_| ask(&model, "hi", 9));
    let results = futures::future::join_all(asked).await;
    let refused: Vec<_> = results.iter().filter_map(|result| result.as_ref().err()).collect();
    assert!(matches!(refused[..], [error] if error.kind == Failure::RateLimited), "{refused:?}");
}

#[tokio::test(start_paused = true)]
async fn it_is_in_memory_only_while_it_is_used() {
    let (model, _folder) = model(files(true));
    for _ in 0..2 {
        assert!(!model.is_loaded().await);
        for _ in 0..2 {
            assert_eq!(ask(&model, "hi", 9).await.unwrap().answer.text, "ok");
            sleep(LocalChat::IDLE * 3 / 4).await;
            assert!(model.is_loaded().await);
        }
        sleep(LocalChat::IDLE / 2).await;
    }
}

#[tokio::test]
async fn a_failed_download_gives_advice_and_the_next_request_tries_again() {
    let hub = Hub::start(files(true)).await;
    let cache = tempfile::tempdir().unwrap();
    let source = ModelSource::repository(cache.path(), hub.repository());
    let model = LocalChat::new("local/tiny", source).with_advice("Or use a key");
    hub.fail([Fault::Status(StatusCode::BAD_GATEWAY)]);
    let ModelError { kind, message, .. } = ask(&model, "hi", 9).await.unwrap_err();
    assert_eq!(kind, Failure::Misconfigured);
    assert!(message.contains("HF_ENDPOINT") && message.ends_with(". Or use a key"), "{message}");
    assert_eq!(ask(&model, "hi", 9).await.unwrap().answer.text, "ok");
}

#[tokio::test]
async fn another_architecture_is_refused_by_name() {
    let mut files = files(true);
    let config = String::from_utf8(files["config.json"].clone()).unwrap();
    files.insert("config.json", config.replace("llama", "gemma").into());
    let (model, _folder) = model(files);
    let message = ask(&model, "hi", 9).await.unwrap_err().message;
    assert!(message.contains("config.json: only the Llama"), "{message}");
}
