//! Finds the mentions and pictures in the Markdown of a post or a card. Everything else stays as it was written.

use claw_protocol::MediaKind;
use pulldown_cmark::{Event, Parser, Tag};

use super::Reader;

const CLOSING_TAG: &str = "</at>";

impl Reader<'_> {
    /// Reads the Markdown in `source`. `can_download` says whether its pictures can be downloaded, which Feishu allows
    /// for a post but not for a card.
    pub(super) fn markdown(&mut self, source: &str, can_download: bool) {
        let between = |start, end| source.get(start..end).unwrap_or_default();
        // Everything before this offset has been read.
        let mut consumed = 0;
        for (event, range) in Parser::new(source).into_offset_iter() {
            if range.start < consumed {
                continue;
            }
            match event {
                Event::Start(Tag::Image { dest_url, .. }) if dest_url.starts_with("img_") => {
                    self.text_with_mentions(between(consumed, range.start));
                    if can_download {
                        self.media(MediaKind::Image, "", &(*dest_url).into());
                    } else {
                        self.text("[image]");
                    }
                    consumed = range.end;
                }
                // A line of an HTML block may hold several tags.
                Event::InlineHtml(_) | Event::Html(_) => {
                    for (offset, _) in between(range.start, range.end).match_indices("<at ") {
                        let start = range.start + offset;
                        if start >= consumed
                            && let Some(tag) = AtTag::parse_prefix(between(start, source.len()))
                        {
                            self.text_with_mentions(between(consumed, start));
                            self.mention(tag.id, Some(tag.name).filter(|name| !name.is_empty()));
                            consumed = start + tag.length;
                        }
                    }
                }
                _ => {}
            }
        }
        self.text_with_mentions(between(consumed, source.len()));
    }
}

/// A mention tag: `<at user_id="ID">NAME</at>` in a post, or `<at id=ID></at>` in a card.
struct AtTag<'a> {
    id: &'a str,
    name: &'a str,
    /// How many bytes it takes up.
    length: usize,
}

impl<'a> AtTag<'a> {
    fn parse_prefix(text: &'a str) -> Option<Self> {
        // Stopping at the next `<` keeps a run of unclosed tags from taking quadratic time.
        let inside = text.strip_prefix('<')?.split('<').next()?;
        let (attributes, name) = inside.split_once('>')?;
        let mut pairs = attributes.split_whitespace().filter_map(|pair| pair.split_once('='));
        let (_, id) = pairs.find(|(key, _)| matches!(*key, "user_id" | "open_id" | "id"))?;
        let id = id.trim_matches(['"', '\'', '/']);

        let end = '<'.len_utf8() + inside.len();
        Some(if text.get(end..)?.starts_with(CLOSING_TAG) {
            Self { id, name, length: end + CLOSING_TAG.len() }
        } else {
            Self { id, name: "", length: end - name.len() }
        })
    }
}
