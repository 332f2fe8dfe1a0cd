//! What people see of a bot's message, and the cards that Feishu refuses.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::Value;

use super::{Posted, state::TenantState};
use crate::{list, text};

/// Fills in what `content` shows, or returns Feishu's code for what is wrong with it.
pub(super) fn show(state: &TenantState, posted: &mut Posted, content: &str) -> Result<(), i64> {
    let content: Value = serde_json::from_str(content).map_err(|_| 230001)?;
    posted.text.clear();
    posted.pings = false;
    posted.buttons.clear();
    match posted.kind.as_str() {
        "text" => {
            posted.text = text(&content["text"]).ok_or(230001)?.into();
            posted.pings = posted.text.contains("<at ");
        }
        "post" => {
            for paragraph in content["zh_cn"]["content"].as_array().ok_or(230001)? {
                start_line(posted);
                for element in list(paragraph) {
                    posted.pings |= element["tag"] == "at";
                    posted.text += text(&element["text"]).unwrap_or_default();
                }
            }
        }
        "interactive" if content["schema"] == "2.0" => {
            for element in list(&content["body"]["elements"]) {
                match text(&element["tag"]) {
                    Some("markdown") => {
                        markdown(posted, text(&element["content"]).unwrap_or_default())?
                    }
                    Some("div") => {
                        start_line(posted);
                        let words = text(&element["text"]["content"]).unwrap_or_default();
                        posted.pings |=
                            element["text"]["tag"] != "plain_text" && words.contains("<at ");
                        if words.is_empty() {
                            return Err(230099);
                        }
                        posted.text += words;
                    }
                    Some("button") => posted.buttons.push(element["behaviors"][0]["value"].clone()),
                    _ => return Err(230099),
                }
            }
        }
        kind @ ("image" | "file" | "audio") => {
            let field = if kind == "image" { "image_key" } else { "file_key" };
            let key = text(&content[field]).ok_or(230001)?;
            if state.opus_files.iter().any(|opus| opus == key) != (kind == "audio") {
                return Err(230055);
            }
            posted.attachments.push(state.files.get(key).ok_or(230001)?.clone());
        }
        _ => return Err(230001),
    }
    Ok(())
}

fn start_line(posted: &mut Posted) {
    if !posted.text.is_empty() {
        posted.text.push('\n');
    }
}

#[cfg(any(test, fuzzing))]
impl Posted {
    /// Returns what a message of this `msg_type` and `content` would show.
    pub(crate) fn read(kind: &str, content: &str) -> Result<Self, i64> {
        let mut posted = Self { kind: kind.into(), ..Self::default() };
        show(&TenantState::default(), &mut posted, content).map(|()| posted)
    }
}

fn markdown(posted: &mut Posted, source: &str) -> Result<(), i64> {
    // Whether code protects a mention is not documented, so here it does not.
    posted.pings |= source.to_lowercase().contains("<at ");
    let mut tables = 0;
    for event in Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Start(Tag::Table(_)) => tables += 1,
            Event::Start(Tag::Image { dest_url, .. }) if !dest_url.starts_with("img_") => {
                return Err(230099);
            }
            Event::Text(text) | Event::Code(text) => posted.text += &text,
            Event::End(TagEnd::TableCell) => posted.text.push('\t'),
            Event::SoftBreak
            | Event::End(
                TagEnd::Paragraph
                | TagEnd::Heading(_)
                | TagEnd::Item
                | TagEnd::TableHead
                | TagEnd::TableRow,
            ) => {
                posted.text.push('\n');
            }
            _ => {}
        }
    }
    posted.text.truncate(posted.text.trim_end().len());
    if tables >= 4 { Err(230099) } else { Ok(()) }
}
