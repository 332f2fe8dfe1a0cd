//! Preparing text for Discord. Discord renders Markdown itself, so only what it would misread is changed.

use pulldown_cmark::{Event, Options, Parser, Tag};

/// The most tables that are put in code blocks. Each block adds nine UTF-16 units, and an embed has under 300 to spare.
const MAX_TABLES: usize = 25;

/// Appends Markdown to `out`. Mentions and Discord's other `<...>` codes are escaped, except inside code. Tables are
/// put in code blocks, because Discord does not draw them.
pub(crate) fn render(text: &str, out: &mut String) {
    let mut copied_to = 0;
    let mut tables = 0;
    for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        let (Some(before), Some(source)) =
            (text.get(copied_to..range.start), text.get(range.clone()))
        else {
            continue;
        };
        let is_table = match event {
            Event::Code(_) => false,
            Event::Start(Tag::CodeBlock(_)) if source.starts_with("```") => false,
            Event::Start(Tag::Table(_)) if tables < MAX_TABLES && !source.contains("```") => true,
            _ => continue,
        };
        escape_mentions(before, out);
        if is_table {
            tables += 1;
            out.extend(["```\n", source.trim_end(), "\n```\n"]);
        } else {
            out.push_str(source);
        }
        copied_to = range.end;
    }
    escape_mentions(text.get(copied_to..).unwrap_or_default(), out);
}

/// Escapes all markup, so that `text` is shown as it is.
pub(crate) fn escape(text: &str, out: &mut String) {
    let mut previous = ' ';
    for character in text.chars() {
        // A colon is escaped so that no URL becomes a link, inside which the backslashes would show.
        if "\\*_~`|<>#-[]:@".contains(character) || (character == '.' && previous.is_ascii_digit())
        {
            out.push('\\');
        }
        out.push(character);
        previous = character;
    }
}

/// Escapes Discord's `<...>` codes, and breaks `@everyone` and `@here` with a zero-width space.
fn escape_mentions(text: &str, out: &mut String) {
    let mut chars = text.chars();
    let mut is_escaped = false;
    while let Some(character) = chars.next() {
        let next_is =
            |starts: &[&str]| starts.iter().any(|start| chars.as_str().starts_with(start));
        if character == '<' && !is_escaped && next_is(&["@", "#", ":", "/", "a:", "t:", "id:"]) {
            out.push('\\');
        }
        out.push(character);
        if character == '@' && next_is(&["everyone", "here"]) {
            out.push('\u{200b}');
        }
        is_escaped = character == '\\' && !is_escaped;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fuzz, limits::MAX_CHARS};

    fn apply(write: fn(&str, &mut String), text: &str) -> String {
        let mut out = String::new();
        write(text, &mut out);
        out
    }

    #[test]
    fn only_what_discord_would_misread_changes() {
        assert_eq!(
            apply(render, "**a** <@1> \\<@2> `<@3>` @here"),
            "**a** \\<@1> \\<@2> `<@3>` @\u{200b}here"
        );
        assert_eq!(apply(render, "|a|\n|-|\n|`b`|\n\nc"), "```\n|a|\n|-|\n|`b`|\n```\n\nc");
    }

    #[test]
    fn any_text_is_taken_shown_whole_and_pings_nobody() {
        let pieces = [
            "<@1>",
            "@here",
            "\\",
            "`",
            "```",
            "\n",
            "|a|\n|-|\n",
            "*",
            "👍",
            "值",
            " ",
            "1.",
            "> ",
        ];
        claw_testkit::random_texts(&pieces).for_each(|text| fuzz::discord(&text));
    }

    #[test]
    fn a_message_of_tiny_tables_fits_an_embed() {
        let text = "👍|\n-|\n\n".repeat(MAX_CHARS / 7);
        assert!(apply(render, &text).encode_utf16().count() <= 4096);
    }
}
