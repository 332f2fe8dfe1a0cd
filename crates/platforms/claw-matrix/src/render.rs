//! Writes a draft as a message's content: its text, and the HTML of its Markdown.

use claw_protocol::{Draft, Segment};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd, html::push_html};
use serde_json::{Value, json};

use crate::limits::MAX_HTML_BYTES;

/// Returns the content of a text message. `footer` is a line of plain text to put under it.
///
/// It always lists its mentions, so that no name and no `@room` in the text notifies anyone.
pub(crate) fn content(draft: &Draft, footer: Option<&str>) -> Value {
    let mut body = String::new();
    let mut words = String::new();
    let mut events = Vec::new();
    let mut mentioned = Vec::new();
    for segment in &draft.segments {
        match segment {
            Segment::Mention { user, name } => {
                let label = name.as_deref().unwrap_or(user.as_str());
                let link = format!(
                    "https://matrix.to/#/{}",
                    utf8_percent_encode(user.as_str(), NON_ALPHANUMERIC)
                );
                let tag = Tag::Link {
                    link_type: LinkType::Inline,
                    dest_url: link.into(),
                    title: "".into(),
                    id: "".into(),
                };
                events.extend([
                    Event::Start(tag),
                    Event::Text(label.into()),
                    Event::End(TagEnd::Link),
                    Event::Text(" ".into()),
                ]);
                body += &format!("{label} ");
                mentioned.push(user);
            }
            other => words += &claw_protocol::readable([other]),
        }
    }
    body += &words;
    body.extend(footer.map(|line| format!("\n\n{line}")));
    let mut content =
        json!({ "msgtype": "m.text", "body": body, "m.mentions": { "user_ids": mentioned } });
    if draft.is_literal {
        return content;
    }
    events.extend(inert(&words));
    events.extend(footer.into_iter().flat_map(|line| {
        [Event::Start(Tag::Paragraph), Event::Text(line.into()), Event::End(TagEnd::Paragraph)]
    }));
    let mut html = String::new();
    push_html(&mut html, events.into_iter());
    let html = Value::from(html.trim_end());
    if html.to_string().len() <= MAX_HTML_BYTES {
        content["format"] = "org.matrix.custom.html".into();
        content["formatted_body"] = html;
    }
    content
}

/// Parses Markdown so that HTML in it stays text, an image is a link, and a link leads only to the web or to mail.
fn inert(markdown: &str) -> impl Iterator<Item = Event<'_>> {
    let is_safe =
        |url: &str| ["https://", "http://", "mailto:"].iter().any(|scheme| url.starts_with(scheme));
    // The URL of each open link that is shown as text.
    let mut open_links = Vec::new();
    Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).map(
        move |event| match event {
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            // In a chat, a line break is meant.
            Event::SoftBreak => Event::HardBreak,
            Event::Start(
                Tag::Link { link_type, dest_url, id, .. }
                | Tag::Image { link_type, dest_url, id, .. },
            ) => {
                let is_link = link_type == LinkType::Email || is_safe(&dest_url);
                open_links.push((!is_link).then(|| dest_url.clone()));
                if is_link {
                    Event::Start(Tag::Link { link_type, dest_url, title: "".into(), id })
                } else {
                    Event::Text("".into())
                }
            }
            Event::End(TagEnd::Link | TagEnd::Image) => match open_links.pop().flatten() {
                Some(url) => Event::Text(format!(" ({url})").into()),
                None => Event::End(TagEnd::Link),
            },
            event => event,
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_becomes_html_and_html_stays_text() {
        let text = "**a** <b>\n![c](https://example.com/c) [d](javascript:e)";
        let content = content(
            &Draft::new(vec![Segment::mention("@mei:example.com"), Segment::text(text)]),
            Some("<f>"),
        );
        let expected = "<a href=\"https://matrix.to/#/%40mei%3Aexample%2Ecom\">@mei:example.com</a> \n<p><strong>a</strong> &lt;b&gt;<br />\n\
                        <a href=\"https://example.com/c\">c</a> d (javascript:e)</p>\n<p>&lt;f&gt;</p>";
        assert_eq!(content["formatted_body"], expected);
        assert_eq!(content["m.mentions"], json!({ "user_ids": ["@mei:example.com"] }));
    }
}
