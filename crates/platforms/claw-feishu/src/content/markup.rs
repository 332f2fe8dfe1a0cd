//! The mentions and pictures inside the Markdown of a post or a card. All else stays as it was written.

use claw_protocol::MediaKind;
use pulldown_cmark::{Event, Parser, Tag};

use super::Reader;

const CLOSING: &str = "</at>";

impl Reader<'_> {
    /// Reads `source`. Feishu hands out the pictures of a post but not those of a card, which `has_files` tells apart.
    pub(super) fn markdown(&mut self, source: &str, has_files: bool) {
        let between = |start, end| source.get(start..end).unwrap_or_default();
        // All before this offset has been read.
        let mut done = 0;
        for (event, range) in Parser::new(source).into_offset_iter() {
            if range.start < done {
                continue;
            }
            match event {
                Event::Start(Tag::Image { dest_url, .. }) if dest_url.starts_with("img_") => {
                    self.with_mentions(between(done, range.start));
                    if has_files {
                        self.media(MediaKind::Image, "", &(*dest_url).into());
                    } else {
                        self.text("[image]");
                    }
                    done = range.end;
                }
                // A line of an HTML block may hold several tags.
                Event::InlineHtml(_) | Event::Html(_) => {
                    for (offset, _) in between(range.start, range.end).match_indices("<at ") {
                        let start = range.start + offset;
                        if start >= done
                            && let Some(tag) = AtTag::starting(between(start, source.len()))
                        {
                            self.with_mentions(between(done, start));
                            self.mention(tag.id, Some(tag.name).filter(|name| !name.is_empty()));
                            done = start + tag.length;
                        }
                    }
                }
                _ => {}
            }
        }
        self.with_mentions(between(done, source.len()));
    }
}

/// `<at user_id="ID">NAME</at>` as a post has it, or `<at id=ID></at>` as a card has it.
struct AtTag<'a> {
    id: &'a str,
    name: &'a str,
    /// How many bytes it takes up.
    length: usize,
}

impl<'a> AtTag<'a> {
    fn starting(text: &'a str) -> Option<Self> {
        // Stopping at the next `<` keeps a run of unclosed tags from taking quadratic time.
        let inside = text.strip_prefix('<')?.split('<').next()?;
        let (attributes, name) = inside.split_once('>')?;
        let mut pairs = attributes.split_whitespace().filter_map(|pair| pair.split_once('='));
        let (_, id) = pairs.find(|(key, _)| matches!(*key, "user_id" | "open_id" | "id"))?;
        let id = id.trim_matches(['"', '\'', '/']);

        let end = '<'.len_utf8() + inside.len();
        Some(if text.get(end..)?.starts_with(CLOSING) {
            Self { id, name, length: end + CLOSING.len() }
        } else {
            Self { id, name: "", length: end - name.len() }
        })
    }
}
