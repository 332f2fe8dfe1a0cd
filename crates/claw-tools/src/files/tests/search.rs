//! Tests of `search_files`.

use std::time::Duration;

use serde_json::json;

use super::call;
use crate::{
    MAX_RESULT_BYTES,
    files::search::{Budget, MAX_DEPTH, MAX_LINE_BYTES, MAX_MATCHES, within},
    testing::Home,
};

pub(super) async fn search(home: &Home, pattern: &str, path: &str) -> String {
    call(home, "search_files", json!({ "pattern": pattern, "path": path })).await
}

#[tokio::test]
async fn matches_come_in_order_with_their_paths_and_lines() {
    let home = Home::new();
    home.write("agent/files/b/c.txt", "coffee\r\ngreen tea\r\n");
    home.write("agent/files/a.txt", "Tea\n");
    let everywhere = call(&home, "search_files", json!({ "pattern": "(?i)tea$" })).await;
    assert_eq!(everywhere, "a.txt:1:Tea\nb/c.txt:2:green tea");
    assert_eq!(search(&home, "tea", "b/").await, "b/c.txt:2:green tea");
    assert_eq!(search(&home, "tea", "b/c.txt").await, "b/c.txt:2:green tea");
    assert_eq!(search(&home, "steep", "skills").await, "skills/tea/SKILL.md:1:steep");
    assert_eq!(search(&home, "milk", ".").await, "[no matches]");
    assert_eq!(search(&home, "tea", "gone").await, "error: gone: no such file or folder");
}

#[tokio::test]
async fn text_is_found_in_any_encoding() {
    let home = Home::new();
    let utf16: Vec<_> = "\u{feff}调休通知".encode_utf16().flat_map(u16::to_le_bytes).collect();
    home.write("agent/files/bom", "\u{feff}调休通知");
    home.write("agent/files/gbk", b"\xb5\xf7\xd0\xdd\xcd\xa8\xd6\xaa");
    home.write("agent/files/utf16", utf16);
    assert_eq!(
        search(&home, "^调休", "").await,
        "bom:1:调休通知\ngbk:1:调休通知\nutf16:1:调休通知"
    );
}

#[tokio::test]
async fn what_is_skipped_is_named() {
    let home = Home::new();
    home.write("agent/files/.git/config", "tea");
    home.write("agent/files/binary", "tea\0");
    home.write("agent/files/node_modules/a.js", "tea");
    home.write("agent/files/target/CACHEDIR.TAG", "tea");
    assert_eq!(
        search(&home, "tea", "").await,
        "[no matches]\n[caches, searched only if given as path: 2, such as node_modules]\n\
         [files that are not text, skipped: 1, such as binary]"
    );
    assert_eq!(search(&home, "tea", "node_modules").await, "node_modules/a.js:1:tea");
}

#[cfg(unix)]
#[tokio::test]
async fn no_link_leads_out_and_a_fifo_is_not_waited_for() {
    let home = Home::new();
    std::os::unix::fs::symlink("..", home.path("agent/files/up")).unwrap();
    std::os::unix::fs::symlink(home.path("claw.yaml"), home.path("agent/files/link")).unwrap();
    std::process::Command::new("mkfifo").arg(home.path("agent/files/pipe")).status().unwrap();
    assert!(
        search(&home, "test-key", "").await.starts_with("[no matches]\n[links, not followed: 2")
    );
    for path in ["up", "link", ".."] {
        assert!(search(&home, "test-key", path).await.ends_with("is outside your folder"));
    }
    assert_eq!(search(&home, "a", "pipe").await, "error: pipe: is not a regular file");
}

#[tokio::test]
async fn a_bad_pattern_is_explained() {
    let home = Home::new();
    assert!(search(&home, "tea(", "").await.contains("unclosed group"));
    assert!(search(&home, r"(\w{99}){99}", "").await.contains("size limit"));
    assert!(search(&home, &"a".repeat(1001), "").await.contains("longer than 1000 bytes"));
}

#[tokio::test]
async fn each_limit_leaves_a_note() {
    let home = Home::new();
    home.write("agent/files/exact", "tea\n".repeat(MAX_MATCHES));
    assert!(search(&home, "tea", "exact").await.ends_with("exact:200:tea"));
    home.write("agent/files/many", "tea\n".repeat(MAX_MATCHES + 1));
    assert!(
        search(&home, "tea", "many").await.contains("tea\n[stopped at the limit of 200 matches")
    );

    home.write("agent/files/wide", format!("{0}tea{0}\n", "字".repeat(500)).repeat(100));
    let wide = search(&home, "tea", "wide").await;
    assert!(wide.contains("字tea字") && wide.contains("[part of a line of 3003 bytes]"));
    assert!(wide.contains("bytes of results") && wide.len() < MAX_RESULT_BYTES + 200);

    let long_line = format!("{}tea\n", "x".repeat(MAX_LINE_BYTES));
    home.write("agent/files/huge", long_line.repeat(130));
    let huge = search(&home, "tea", "huge").await;
    assert!(huge.contains("files searched only in") && huge.contains("lines searched only in"));

    home.write(&format!("agent/files/deep/{}a", "d/".repeat(MAX_DEPTH + 1)), "tea");
    assert!(search(&home, "tea", "deep").await.contains("[folders more than 64 deep"));

    let with_budget = |budget| {
        let arguments = serde_json::from_value(json!({ "pattern": "milk" })).unwrap();
        within(budget, &home.caller, arguments).unwrap()
    };
    assert!(with_budget(Budget { bytes: 5, ..Budget::DEFAULT }).contains("limit of 5 bytes read"));
    assert!(
        with_budget(Budget { time: Duration::ZERO, ..Budget::DEFAULT }).contains("limit of 0 s")
    );
}
