//! Preparing text for WeCom, which shows every message as Markdown and has tags of its own, such as `<@user>`.

use claw_adapter::markdown::{literal, without_tags};
use claw_protocol::Draft;

const OWN_TAGS: [&str; 3] = ["@", "think>", "/think>"];

/// Returns the text of `draft` as Markdown that is safe to send.
pub(crate) fn render(draft: &Draft) -> String {
    let make_safe = if draft.is_literal { literal } else { without_tags };
    make_safe(&draft.text(), &OWN_TAGS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formatting_and_code_are_left_alone() {
        let text = "**a** < b `Vec<u8>` <https://example.com>\n```\n<b>![x](y)\n```";
        assert_eq!(without_tags(text, &OWN_TAGS), text);
        assert_eq!(literal("The model is away.", &OWN_TAGS), "The model is away.");
    }

    #[test]
    fn any_text_stays_whole_inert_and_within_four_bytes_a_character() {
        let pieces = [
            "<", ">", "<@u>", "<b x=\"", "\">", "<font>", "`", "```", "\n", "\n\n", " ", "!",
            "[a](b)", "*", "\\", "👍", "|", "&lt;",
        ];
        claw_testkit::random_texts(&pieces).for_each(|text| crate::fuzz::wecom(&text));
    }
}
