//! Properties of reading and rendering that hold for any text. Tests and `cargo xtask fuzz` supply the texts.

use claw_protocol::{Chat, Draft, Segment, readable};
use serde_json::json;

use crate::{content, send::render};

/// A received text is kept unless it has a tag, and a sent one never has a tag of QQ's.
pub fn qqbot(text: &str) {
    let message = json!({ "content": text, "mentions": [{ "id": "MEI0001" }] });
    let segments = content::read(&message, &"10001".into());
    if !text.contains("MEI0001>") && !text.contains("<faceType=") {
        assert_eq!(readable(&segments), text);
    }
    for draft in [Draft::plain(text), Draft::new(vec![Segment::text(text)])] {
        let sent = render(&Chat::group("GROUP0001"), &draft);
        assert!(!["<@", "<qqbot-", "<faceType"].iter().any(|tag| sent.contains(tag)), "{sent:?}");
    }
}

#[test]
fn any_text_is_read_whole_and_sent_inert() {
    let pieces = [
        "<",
        ">",
        "<@MEI0001>",
        "<@all>",
        "<qqbot-at-everyone />",
        "<faceType=1,",
        "faceId=\"1\"",
        ",ext=\"",
        "`",
        "```\n",
        "\n",
        "好",
        "![",
    ];
    claw_testkit::random_texts(&pieces).for_each(|text| qqbot(&text));
}
