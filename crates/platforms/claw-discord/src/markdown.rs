//! Text as Discord shows it. Discord reads Markdown itself, so only what it would misread is changed.

use pulldown_cmark::{Event, Options, Parser, Tag};

/// The most tables that are fenced. Each fence takes nine units, and an embed has under 300 to spare.
const MAX_TABLES: usize = 25;

/// Defuses mentions and Discord's other codes outside code, and fences tables, which Discord does not draw.
pub(crate) fn render(text: &str, out: &mut String) {
    let (mut done, mut tables) = (0, 0);
    for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        let (Some(before), Some(source)) = (text.get(done..range.start), text.get(range.clone()))
        else {
            continue;
        };
        let is_table = match event {
            Event::Code(_) => false,
            Event::Start(Tag::CodeBlock(_)) if source.starts_with("```") => false,
            Event::Start(Tag::Table(_)) if tables < MAX_TABLES && !source.contains("```") => true,
            _ => continue,
        };
        defuse(before, out);
        if is_table {
            tables += 1;
            out.extend(["```\n", source.trim_end(), "\n```\n"]);
        } else {
            out.push_str(source);
        }
        done = range.end;
    }
    defuse(text.get(done..).unwrap_or_default(), out);
}

/// Escapes all markup, so that `text` is shown as it is.
pub(crate) fn escape(text: &str, out: &mut String) {
    let mut previous = ' ';
    for c in text.chars() {
        // A colon is escaped since backslashes would show inside a link.
        if "\\*_~`|<>#-[]:@".contains(c) || (c == '.' && previous.is_ascii_digit()) {
            out.push('\\');
        }
        out.push(c);
        previous = c;
    }
}

fn defuse(text: &str, out: &mut String) {
    let (mut chars, mut is_escaped) = (text.chars(), false);
    while let Some(c) = chars.next() {
        let next_is =
            |starts: &[&str]| starts.iter().any(|start| chars.as_str().starts_with(start));
        if c == '<' && !is_escaped && next_is(&["@", "#", ":", "/", "a:", "t:", "id:"]) {
            out.push('\\');
        }
        out.push(c);
        if c == '@' && next_is(&["everyone", "here"]) {
            out.push('\u{200b}');
        }
        is_escaped = c == '\\' && !is_escaped;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fuzz, limits::MAX_CHARS};

    fn with(change: fn(&str, &mut String), text: &str) -> String {
        let mut out = String::new();
        change(text, &mut out);
        out
    }

    #[test]
    fn only_what_discord_would_misread_changes() {
        assert_eq!(
            with(render, "**a** <@1> \\<@2> `<@3>` @here"),
            "**a** \\<@1> \\<@2> `<@3>` @\u{200b}here"
        );
        assert_eq!(with(render, "|a|\n|-|\n|`b`|\n\nc"), "```\n|a|\n|-|\n|`b`|\n```\n\nc");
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
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let text: String =
                (0..random.usize(..16)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            fuzz::discord(&text);
        }
    }

    #[test]
    fn a_message_of_tiny_tables_fits_an_embed() {
        let text = "👍|\n-|\n\n".repeat(MAX_CHARS / 7);
        assert!(with(render, &text).encode_utf16().count() <= 4096);
    }
}
