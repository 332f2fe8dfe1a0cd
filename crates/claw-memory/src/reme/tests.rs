//! The client against the stand-in.

use std::time::Duration;

use jiff::Timestamp;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::{
    Reme, RemeSettings,
    client::{MAX_REASON_CHARS, MAX_REPLY_BYTES},
    stand_in::{Condition, StandIn, is_file_name},
    wire::{MAX_MESSAGE_CHARS, MAX_QUERY_CHARS, session_id},
};
use crate::{Backend as _, Exchange, Utterance};

fn client(url: &str) -> Reme {
    Reme::new(&RemeSettings::at(url)).unwrap()
}

async fn start() -> (StandIn, Reme) {
    let service = StandIn::start().await.unwrap();
    let reme = client(&service.url());
    (service, reme)
}

fn exchange(id: &str, text: &str) -> Exchange {
    let said = |id: &str, by_agent, text: &str, millisecond| Utterance {
        id: id.into(),
        by_agent,
        text: text.into(),
        time: Timestamp::from_millisecond(millisecond).unwrap(),
    };
    Exchange {
        id: id.into(),
        conversation: "main:onebot:default:group:300001".into(),
        utterances: vec![said("1", false, text, 0), said("2", true, "Noted.", 500)],
    }
}

/// Returns why recording fails under `condition`.
async fn refusal(condition: Condition) -> String {
    let (service, reme) = start().await;
    service.set(condition);
    let error = reme.record(&exchange("a", "tea")).await.unwrap_err();
    assert!(service.recorded(0).await.is_empty());
    error.to_string()
}

#[tokio::test]
async fn what_is_recorded_twice_is_found_once() {
    let (service, reme) = start().await;
    for (id, text) in [("a", "I like oolong"), ("a", "I like oolong"), ("b", "I like cats")] {
        reme.record(&exchange(id, text)).await.unwrap();
    }
    let recorded = service.recorded(2).await;
    assert_eq!((recorded.len(), &recorded[0]["request_id"]), (2, &json!("a")));
    let times = [0, 1].map(|n| &recorded[0]["messages"][n]["created_at"]);
    assert_eq!(times, ["1970-01-01T00:00:00.000Z", "1970-01-01T00:00:00.500Z"]);

    let hits = reme.search("like cats?", 1).await.unwrap();
    let found: Vec<_> = hits.iter().map(|hit| (&*hit.memory.id, &*hit.memory.text)).collect();
    assert_eq!(found, [("reme:daily/2026-10-01/note-1.md:7", "(2026-10-01) I like cats")]);
    assert_eq!(reme.search("dogs", 5).await, Ok(Vec::new()));
}

#[tokio::test]
async fn a_failure_inside_a_200_is_a_failure() {
    let error = refusal(Condition::WithoutModel).await;
    assert!(error.ends_with("`auto_memory`: APIConnectionError: Connection error."), "{error}");
}

#[tokio::test]
async fn a_release_that_ignores_request_ids_is_told_nothing() {
    for release in ["0.4.1.8", "0.3.10", "unknown"] {
        assert!(refusal(Condition::Release(release.into())).await.contains("0.4.2 or later"));
    }
    let (service, reme) = start().await;
    service.set(Condition::Release("0.10.0rc1".into()));
    reme.record(&exchange("a", "tea")).await.unwrap();
}

#[tokio::test]
async fn what_is_not_a_reply_of_reme_is_a_failure() {
    assert!(refusal(Condition::Down).await.contains("HTTP 503"));
    for body in ["", "<html>", "{}"] {
        assert!(refusal(Condition::Saying(body.into())).await.contains("not in ReMe's format"));
    }
    let (service, reme) = start().await;
    let elsewhere = client(&format!("{}/elsewhere", service.url()));
    assert!(elsewhere.search("tea", 5).await.unwrap_err().to_string().contains("no such job"));
    service.set(Condition::Saying(r#"{"success": true, "answer": "tea"}"#.into()));
    assert!(reme.search("tea", 5).await.is_err());
}

#[tokio::test]
async fn replies_and_reasons_are_bounded() {
    let huge = " ".repeat(usize::try_from(MAX_REPLY_BYTES).unwrap() + 1);
    assert!(refusal(Condition::Saying(huge)).await.contains("larger than the limit"));
    let wordy = json!({ "success": false, "answer": "错".repeat(5000) }).to_string();
    assert_eq!(refusal(Condition::Saying(wordy)).await.matches('错').count(), MAX_REASON_CHARS);
}

#[tokio::test]
async fn requests_are_bounded_and_empty_ones_are_not_sent() {
    let (service, reme) = start().await;
    let long = "茶".repeat(MAX_MESSAGE_CHARS + 1);
    reme.record(&Exchange { utterances: Vec::new(), ..exchange("a", "") }).await.unwrap();
    reme.record(&exchange(&"a".repeat(129), &long)).await.unwrap();
    for (query, limit) in [(" \n", 5), ("tea", 0), (&*long, usize::MAX)] {
        reme.search(query, limit).await.unwrap();
    }
    let recorded = service.recorded(1).await;
    assert_eq!(recorded[0]["messages"][0]["content"], "茶".repeat(MAX_MESSAGE_CHARS));
    let searches = service.calls("search", 1).await;
    assert_eq!(searches, [json!({ "query": "茶".repeat(MAX_QUERY_CHARS), "limit": 50 })]);
}

#[tokio::test]
async fn a_service_that_never_answers_times_out() {
    let (service, reme) = start().await;
    service.set(Condition::Stalled);
    let search = tokio::spawn(async move { reme.search("tea", 5).await });
    service.calls("search", 1).await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(11)).await;
    assert!(search.await.unwrap().unwrap_err().to_string().ends_with("timed out"));
}

#[test]
fn one_service_is_known_under_several_urls() {
    let same = |a, b| client(a).is_same_service(&client(b));
    assert!(same("http://127.0.0.1:2333", "http://LOCALHOST:2333/"));
    assert!(same("https://example.com/a/", "https://me:test-key@example.com:443/a"));
    assert!(!same("http://127.0.0.1:2333", "http://127.0.0.1:2334"));
    assert!(!same("https://example.com/a", "https://example.com/b"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_conversation_gets_a_file_name_of_its_own(key in "(?s).{0,300}|con|a\\.") {
        prop_assert!(is_file_name(&session_id(&key)));
        prop_assert_ne!(session_id(&format!("{key}:")), session_id(&format!("{key}/")));
    }
}
