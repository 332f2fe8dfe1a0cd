//! Properties of reading and rendering that hold for any text. Tests and `cargo xtask fuzz` supply the texts.

use claw_protocol::{Draft, Segment, adapter::json::Lenient as _, readable};
use serde_json::json;

use crate::{content, limits::MAX_CHARS, render};

const TAGS: &str = "p br a em strong del code pre blockquote ul ol li hr h1 h2 h3 h4 h5 h6 table thead tbody tr th td";

/// A received text is kept unless it has a mention. A sent one fits in an event, and has only harmless tags.
pub fn matrix(text: &str) {
    let received = json!({ "msgtype": "m.text", "body": text, "formatted_body": text });
    let segments = content::read(&received, &"@claw:example.com".into());
    if !segments.iter().any(|segment| matches!(segment, Segment::Mention { .. })) {
        assert_eq!(readable(&segments), text);
    }

    let text = format!("{text:.MAX_CHARS$}");
    let sent = render::content(&Draft::new(vec![Segment::text(&text)]), None);
    assert_eq!(sent["body"], text);
    assert!(sent.to_string().len() < 60_000);
    let html = sent["formatted_body"].text();
    for tag in html.split('<').skip(1) {
        let name = tag.trim_start_matches('/').split([' ', '>']).next().unwrap_or_default();
        assert!(TAGS.split(' ').any(|own| own == name), "{html}");
        let link = tag.strip_prefix("a href=\"").unwrap_or("http");
        assert!(link.starts_with("http") || link.starts_with("mailto:"), "{html}");
    }
}

#[test]
fn any_text_is_read_whole_and_sent_inert() {
    let pieces = [
        "<",
        ">",
        "<img src=x>",
        "<a href=\"https://matrix.to/#/",
        "@mei:example.com",
        "\">",
        "</a>",
        "![",
        "](",
        "javascript:a",
        ")",
        "`",
        "\n",
        "\n\n",
        "|",
        "好",
    ];
    claw_testkit::random_texts(&pieces).for_each(|text| matrix(&text));
}
