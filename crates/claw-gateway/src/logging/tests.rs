//! What the logger writes.

use std::sync::mpsc;

use serde_json::Value;

use super::{handle::MAX_RETIRED_SECRETS, *};

/// Returns each write that `work` causes.
fn capture(format: LogFormat, work: impl FnOnce(&LogHandle)) -> Vec<String> {
    let (sender, writes) = mpsc::channel();
    let write = move |line: &str| sender.send(line.to_owned()).unwrap();
    let handle = LogHandle::new(LogLevel::Info, format);
    let logger = Logger { handle: handle.clone(), colour: false, write };
    tracing::subscriber::with_default(Registry::default().with(logger), || work(&handle));
    writes.try_iter().collect()
}

fn without_time(lines: &[String]) -> Vec<&str> {
    lines.iter().map(|line| line.split_once(' ').unwrap().1.trim_start()).collect()
}

#[test]
fn old_and_new_secrets_are_masked_and_a_value_cannot_forge_a_line() {
    let lines = capture(LogFormat::Text, |log| {
        log.set(LogLevel::Info, LogFormat::Text, &["test-\"old\"".into()]);
        log.set(LogLevel::Info, LogFormat::Text, &["test-new".into()]);
        let _span = tracing::info_span!("turn", request_id = "r1").entered();
        tracing::warn!(error = "bad test-\"old\"\n", parts = 2, "test-new\n\x1b[2J你好");
    });
    let line = "WARN ***\\n\\u{1b}[2J你好 request_id=r1 error=\"bad ***\\n\" parts=2\n";
    assert_eq!(without_time(&lines), [line]);
}

#[test]
fn json_is_flat_and_keeps_the_request_id_at_any_level() {
    let lines = capture(LogFormat::Json, |log| {
        log.set(LogLevel::Error, LogFormat::Json, &["test-key".into()]);
        let _span = tracing::info_span!("turn", request_id = "r1").entered();
        tracing::warn!("hidden");
        tracing::error!(status = 401, "test-key\u{9b}");
    });
    let [line] = &lines[..] else { panic!("{lines:?}") };
    assert!(!line.contains('\u{9b}'));
    let line: Value = serde_json::from_str(line).unwrap();
    assert_eq!(line["message"], "***\u{9b}");
    assert_eq!((&line["request_id"], &line["status"]), (&"r1".into(), &401.into()));
}

#[test]
fn a_reload_changes_the_level_of_our_own_code_only() {
    let lines = capture(LogFormat::Text, |log| {
        for level in [LogLevel::Info, LogLevel::Trace] {
            log.set(level, LogFormat::Text, &[]);
            tracing::debug!("ours");
            tracing::debug!(target: "hyper", "theirs");
        }
    });
    assert_eq!(without_time(&lines), ["DEBUG ours\n"]);
}

#[test]
fn retired_secrets_are_bounded() {
    let log = LogHandle::new(LogLevel::Info, LogFormat::Text);
    for n in 0..2 * MAX_RETIRED_SECRETS {
        log.set(LogLevel::Info, LogFormat::Text, &[format!("test-key-{n}").into()]);
    }
    assert_eq!(log.state().secrets.len(), MAX_RETIRED_SECRETS + 1);
}
