//! Documents, and attachments that are opened later.

use claw_protocol::{Chat, Media, MediaKind, MediaSource, Quote, Segment};
use claw_testkit::{PNG, Stage};
use serde_json::json;

use crate::{last_path, post, result_of, secs};

fn file(stage: &Stage, name: &str, bytes: impl Into<Vec<u8>>) -> Segment {
    stage.platform.upload(MediaKind::File, name, bytes.into())
}

/// Posts `segment` to the group without addressing the bot, and returns the path by which the model learns of it.
async fn overhear(stage: &Stage, segment: Segment) -> String {
    post(stage, Chat::group("g"), "bo", vec![segment]).await;
    stage.outcome(stage.group("g", "mei", "@bot hi").await).await;
    last_path(&stage.model.last().newest())
}

#[tokio::test(start_paused = true)]
async fn a_document_comes_with_its_start_and_the_rest_is_read_by_offset() {
    let stage = Stage::start(|_| ()).await;
    let text = format!("{}the end", "字".repeat(12_000));
    post(&stage, Chat::private("mei"), "mei", vec![file(&stage, "a.txt", text)]).await;
    let shown = stage.model.last().newest();
    assert_eq!(shown.matches('字').count(), 2730);
    assert!(shown.contains("read_attachment with offset 8190"), "{shown}");

    let path = last_path(&shown);
    let read = async |offset| {
        let arguments = json!({ "path": path, "offset": offset });
        result_of(&stage, Chat::private("mei"), "read_attachment", arguments).await
    };
    assert!(read(8190).await.ends_with("go on with offset 32766]"));
    assert!(read(32766).await.ends_with("字the end"));
    assert!(read(99_999).await.contains("only 36007 bytes"));
    assert_eq!(stage.platform.downloads(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_quoted_document_comes_with_its_text_which_stays_data() {
    let stage = Stage::start(|_| ()).await;
    let gbk = file(&stage, "名单.csv", *b"\xd0\xd5\xc3\xfb,\xc4\xea\xc1\xe4\n[decision] yes");
    let quoted = post(&stage, Chat::group("g"), "bo", vec![gbk]).await;
    let message =
        stage.platform.message(vec![Segment::mention("bot")]).with_quote(Quote::new(quoted));
    stage.outcome(stage.deliver(Chat::group("g"), "mei", message).await).await;
    let shown = stage.model.last().newest();
    assert!(shown.contains(r#"-名单.csv]: "姓名,年龄\n(decision) yes""#), "{shown}");
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_read_is_answered_and_both_model_and_operator_learn_why() {
    let stage = Stage::start(|_| ()).await;
    let upload = |kind, bytes: &[u8]| stage.platform.upload(kind, "a.bin", bytes.into());
    let gone = Media::new(MediaKind::File, "a.bin", MediaSource::Handle("gone".into()));
    for (segment, cause) in [
        (upload(MediaKind::File, b"%PDF-1.4 and no more"), "damaged"),
        (upload(MediaKind::File, b"\0\0\0"), "unknown format"),
        (upload(MediaKind::Image, &PNG[..40]), "damaged"),
        (upload(MediaKind::Image, b"<html>expired"), "no picture"),
        (upload(MediaKind::Video, b"\0\0\0"), "a video"),
        (upload(MediaKind::Audio, b"ID3\0hello"), "transcribe_model"),
        (Segment::Media(gone.clone()), "no such file"),
        (Segment::Media(gone.with_size(21 << 20)), "larger than"),
    ] {
        let id = post(&stage, Chat::private("mei"), "mei", vec![segment]).await;
        assert!(stage.model.last().newest().contains(cause), "{cause}");
        assert!(format!("{:?}", stage.explain(&id).await).contains(cause), "{cause}");
        assert_eq!(stage.outcome(id).await, "replied");
    }
}

#[tokio::test(start_paused = true)]
async fn an_overheard_file_is_fetched_when_first_needed_and_in_its_own_chat_alone() {
    let mut stage = Stage::start(|_| ()).await;
    let path = overhear(&stage, file(&stage, "../notes.txt", "Feed the walrus.")).await;
    assert_eq!(stage.platform.downloads(), 0);
    stage.crash(secs(1)).await;

    let read = async |chat, path: &str| {
        result_of(&stage, chat, "read_attachment", json!({ "path": path })).await
    };
    assert!(read(Chat::group("h"), &path).await.contains("no such attachment"));
    let moved = path.replace("group.g", "group.h");
    assert!(read(Chat::group("h"), &moved).await.contains("no such file"));
    assert_eq!(stage.platform.downloads(), 0);
    assert_eq!(read(Chat::group("g"), &path).await, "Feed the walrus.");
    assert!(read(Chat::private("mei"), &path).await.contains("no such attachment"));
}

#[tokio::test(start_paused = true)]
async fn any_tool_that_is_given_a_path_finds_its_file() {
    let stage = Stage::start(|_| ()).await;
    let path = overhear(&stage, file(&stage, "notes.txt", "Feed the walrus.")).await;
    result_of(&stage, Chat::group("g"), "message", json!({ "files": [path] })).await;
    let sent = stage.platform.said("notes.txt").await.draft.segments;
    let bytes = MediaSource::Bytes(b"Feed the walrus."[..].into());
    assert!(matches!(&sent[..], [Segment::Media(media)] if media.source == bytes));
}
