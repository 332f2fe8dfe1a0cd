//! Tests of the file tools, on a temporary workspace.

mod received;
mod search;

use std::fs;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::{MAX_RESULT_BYTES, testing::Home};

async fn call(home: &Home, name: &str, arguments: Value) -> String {
    let tool = files().into_iter().find(|tool| tool.spec().name == name).unwrap();
    tool.call(arguments, &home.caller).await.unwrap_or_else(|error| format!("error: {error}"))
}

async fn read(home: &Home, path: &str) -> String {
    call(home, "read_file", json!({ "path": path })).await
}

async fn write(home: &Home, path: &str, content: &str) -> String {
    call(home, "write_file", json!({ "path": path, "content": content })).await
}

#[tokio::test]
async fn a_file_is_written_edited_listed_and_read() {
    let home = Home::new();
    fs::remove_dir(home.path("agent/files")).unwrap();
    assert_eq!(write(&home, "a/b.txt", "one\ntwo\n").await, "wrote 8 bytes to a/b.txt");
    let edit = json!({ "path": "./a/b.txt", "old_text": "two", "new_text": "二" });
    assert_eq!(call(&home, "edit_file", edit).await, "edited ./a/b.txt at line 2");
    assert_eq!(read(&home, home.path("agent/files/a/b.txt").to_str().unwrap()).await, "one\n二\n");
    assert_eq!(call(&home, "list_directory", json!({})).await, "a/");
    assert_eq!(call(&home, "list_directory", json!({ "path": "a" })).await, "b.txt (8 B)");
    assert_eq!(write(&home, "a", "").await, "error: a: is not a regular file");
}

#[tokio::test]
async fn skills_are_read_and_never_written() {
    let home = Home::new();
    let absolute = home.path("agent/skills/tea/SKILL.md");
    for path in ["skills/tea/SKILL.md", "../skills/tea/SKILL.md", absolute.to_str().unwrap()] {
        assert_eq!(read(&home, path).await, "steep");
        assert_eq!(write(&home, path, "boil").await, "error: skills/ is read-only");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn no_path_leads_out() {
    let home = Home::new();
    std::os::unix::fs::symlink(home.path("claw.yaml"), home.path("agent/files/link")).unwrap();
    std::os::unix::fs::symlink("..", home.path("agent/files/up")).unwrap();
    let absolute = home.path("agent/files/../persona/base.md");
    for path in
        ["../persona/base.md", "link", "up/persona/base.md", "up/new", absolute.to_str().unwrap()]
    {
        let refusal = format!("error: {path}: is outside your folder");
        assert_eq!(read(&home, path).await, refusal);
        assert_eq!(write(&home, path, "x").await, refusal);
        assert_eq!(call(&home, "list_directory", json!({ "path": path })).await, refusal);
    }
    assert!(read(&home, "skills/../persona/base.md").await.ends_with("outside your folder"));
    assert_eq!(home.read("claw.yaml"), "test-key");
}

#[cfg(unix)]
#[tokio::test]
async fn a_write_keeps_links_and_modes() {
    use std::os::unix::fs::{PermissionsExt as _, symlink};
    let home = Home::new();
    home.write("agent/files/run.sh", "old");
    fs::set_permissions(home.path("agent/files/run.sh"), fs::Permissions::from_mode(0o750))
        .unwrap();
    symlink("run.sh", home.path("agent/files/link")).unwrap();
    write(&home, "link", "new").await;
    assert_eq!(home.read("agent/files/run.sh"), "new");
    assert_eq!(
        home.path("agent/files/run.sh").metadata().unwrap().permissions().mode() & 0o777,
        0o750
    );
}

#[cfg(unix)]
#[tokio::test]
async fn a_fifo_is_refused_without_waiting() {
    let home = Home::new();
    std::process::Command::new("mkfifo").arg(home.path("agent/files/pipe")).status().unwrap();
    assert_eq!(read(&home, "pipe").await, "error: pipe: is not a regular file");
    assert_eq!(write(&home, "pipe", "x").await, "error: pipe: is not a regular file");
    assert!(call(&home, "list_directory", json!({ "path": "pipe" })).await.starts_with("error"));
}

#[tokio::test]
async fn a_long_file_is_read_in_pages_that_lose_nothing() {
    let home = Home::new();
    let text: String = (0..9000).map(|number| format!("第 {number} 行\n")).collect();
    home.write("agent/files/long", &text);
    let mut seen = String::new();
    let mut offset = 1;
    loop {
        let page = call(&home, "read_file", json!({ "path": "long", "offset": offset })).await;
        let Some((lines, note)) = page.split_once('[') else { break seen.push_str(&page) };
        assert!(lines.len() <= MAX_RESULT_BYTES);
        seen.push_str(lines);
        offset = note.trim_end_matches(']').rsplit(' ').next().unwrap().parse().unwrap();
    }
    assert_eq!(seen, text);
    let part = call(&home, "read_file", json!({ "path": "long", "offset": 3, "limit": 1 })).await;
    assert!(part.starts_with("第 2 行\n[") && part.ends_with("offset 4]"), "{part}");
    let past = call(&home, "read_file", json!({ "path": "long", "offset": 9001 })).await;
    assert_eq!(past, "error: long: ends at line 9000");
}

#[cfg(feature = "documents")]
#[tokio::test]
async fn a_document_is_read_by_its_lines() {
    let home = Home::new();
    home.write("agent/files/a.docx", crate::testing::docx("# Staff\n\n王小梅"));
    assert_eq!(read(&home, "a.docx").await.trim(), "# Staff\n\n王小梅");
    let rest = call(&home, "read_file", json!({ "path": "a.docx", "offset": 3 })).await;
    assert_eq!(rest.trim(), "王小梅");
}

#[tokio::test]
async fn odd_and_huge_things_are_named_for_what_they_are() {
    let home = Home::new();
    home.write("agent/files/image", b"\x89PNG\0");
    assert_eq!(read(&home, "image").await, "[a picture]");
    home.write("agent/files/odd", b"a\0b");
    assert_eq!(
        read(&home, "odd").await,
        "error: odd: it is in an unknown format, which cannot be read"
    );
    home.write("agent/files/latin", b"caf\xe9 au lait");
    assert!(read(&home, "latin").await.starts_with("café au lait\n[the file is not UTF-8"));

    home.write("agent/files/huge", "字".repeat(MAX_RESULT_BYTES));
    let file = fs::File::options().write(true).open(home.path("agent/files/huge")).unwrap();
    file.set_len(read::MAX_SKIPPED_BYTES * 2).unwrap();
    assert!(read(&home, "huge").await.contains("字\n[line 1 is too long"));
    let second_line = call(&home, "read_file", json!({ "path": "huge", "offset": 2 })).await;
    assert!(second_line.contains("only the first"));
    let edit = json!({ "path": "huge", "old_text": "a", "new_text": "b" });
    assert!(call(&home, "edit_file", edit).await.contains("is larger than"));
    let too_much = "x".repeat(write::MAX_FILE_BYTES + 1);
    assert!(write(&home, "big", &too_much).await.contains("larger than"));

    for number in 0..=list::MAX_ENTRIES {
        home.write(&format!("agent/files/many/{number}"), "");
    }
    let listing = call(&home, "list_directory", json!({ "path": "many" })).await;
    assert!(listing.ends_with("[there are more entries than these 1000]"));
}

#[test]
fn an_edit_needs_one_exact_match_and_keeps_line_ends() {
    let check = |text, old, new| {
        edit::apply(text, old, new).map_or_else(|problem| problem, |(text, _)| text)
    };
    assert_eq!(check("a\r\nb\r\nc\r\n", "a\nb", "x\ny"), "x\r\ny\r\nc\r\n");
    assert_eq!(check("a\r\nb\r\n", "b", "x\ny"), "a\r\nx\r\ny\r\n");
    assert_eq!(check("a\nb\r\nc", "a\nb", "x\ny"), "x\ny\r\nc");
    assert!(check("a\nb\na", "a", "x").contains("line 1 and again at line 3"));
    assert!(check("aaa", "aa", "x").contains("again"));
    assert!(check("a\n\tb\nc", "  b\nc", "x").contains("first line is at line 2"));
    assert!(check("a", "", "x").contains("empty"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_edit_changes_only_its_passage(before in "[a字\r\n]{0,9}", old in "[a字\r\n]{0,3}", after in "[a字\r\n]{0,9}") {
        let text = format!("{before}<{old}>{after}");
        _ = edit::apply(&text, &old, "x");
        prop_assert_eq!(edit::apply(&text, &format!("<{old}>"), "x").unwrap().0, format!("{before}x{after}"));
    }
}
