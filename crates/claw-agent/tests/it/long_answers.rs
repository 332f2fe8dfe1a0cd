//! An answer that would take too many messages goes as a file.

use claw_protocol::{MediaSource, Segment};
use claw_testkit::Stage;

#[tokio::test(start_paused = true)]
async fn fifty_parts_are_messages_and_one_more_makes_a_file() {
    for (paragraphs, messages) in [(50, 50), (51, 3), (1000, 3)] {
        let stage = Stage::start(|config| config.accounts[0].policy.reply.max_chars = 100).await;
        let answer = vec!["字".repeat(90); paragraphs].join("\n\n");
        let scripted = answer.clone();
        stage.model.script(move |_| scripted.clone());
        assert_eq!(stage.outcome(stage.private("mei", "all of it").await).await, "replied");
        let sent = stage.platform.sent();
        assert_eq!(sent.len(), messages);
        if let [_, notice, file] = &sent[..] {
            assert!(notice.draft.text().contains("follows as a file"));
            let [Segment::Media(media)] = &file.draft.segments[..] else { panic!("{file:?}") };
            assert_eq!(media.source, MediaSource::Bytes(answer.into_bytes().into()));
        }
    }
}
