//! The tools that search and read the wiki.

use claw_protocol::{Sender, tool::Caller};
use serde_json::{Value, json};

use crate::{
    Fixture,
    limits::{MAX_DOCUMENT_CHARS, MAX_WIKI_CALLS, MAX_WIKI_PAGES},
};

async fn call(fixture: &Fixture, name: &str, arguments: Value) -> String {
    let address = "feishu:lead:group:oc_test".parse().unwrap();
    let caller = Caller::new("main".into(), address, Sender::new("ou_test", ""), ".".into());
    let tool = fixture.adapter.tools().into_iter().find(|tool| tool.spec().name == name).unwrap();
    tool.call(arguments, &caller).await.unwrap_or_else(|error| error.to_string())
}

#[tokio::test]
async fn a_nested_page_is_found_and_read_in_passages() {
    assert!(Fixture::new(json!({})).await.adapter.tools().is_empty());
    let fixture = Fixture::new(json!({ "wiki_enabled": true })).await;
    let mut last = String::new();
    for number in 0..60 {
        last = fixture.tenant.add_page("", &format!("Note {number}"), "");
    }
    let page = fixture.tenant.add_page(
        &last,
        "Leave 调休制度",
        &("天".repeat(MAX_DOCUMENT_CHARS) + "end"),
    );
    let search =
        async |query| call(&fixture, "feishu_wiki_search", json!({ "query": query })).await;
    assert!(search("调休").await.ends_with(&page));
    let calls = fixture.tenant.calls();
    assert!(search("LEAVE").await.starts_with("1 of 61"));
    assert_eq!(fixture.tenant.calls(), calls);

    let read = async |document: &str, offset| {
        call(&fixture, "feishu_doc_read", json!({ "document": document, "offset": offset })).await
    };
    assert!(read(&page, 0).await.ends_with(&format!("offset {MAX_DOCUMENT_CHARS}.]")));
    assert_eq!(
        read(&format!("https://example.com/wiki/{page}?from=x"), MAX_DOCUMENT_CHARS).await,
        "end"
    );
    assert!(read("unshared", 0).await.contains("share the wiki space or the document"));
}

#[tokio::test]
async fn a_walk_that_is_cut_short_says_so() {
    let fixture = Fixture::new(json!({ "wiki_enabled": true })).await;
    let mut parent = String::new();
    for _ in 0..=MAX_WIKI_CALLS {
        parent = fixture.tenant.add_page(&parent, "Deeper", "");
    }
    let found = call(&fixture, "feishu_wiki_search", json!({ "query": "deeper" })).await;
    assert!(found.contains("Not every page was searched"), "{found}");
}

#[tokio::test]
async fn pages_and_results_past_the_limit_are_said() {
    let fixture = Fixture::new(json!({ "wiki_enabled": true })).await;
    for _ in 0..=MAX_WIKI_PAGES {
        fixture.tenant.add_page("", "Note", "");
    }
    let found = call(&fixture, "feishu_wiki_search", json!({ "query": "note" })).await;
    assert!(
        found.contains("first 20 are shown") && found.contains("limit is 2000 pages"),
        "{found}"
    );
}
