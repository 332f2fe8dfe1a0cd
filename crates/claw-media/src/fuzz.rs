//! Properties of the readers that hold for any file. Tests and `cargo xtask fuzz` supply the files.
//!
//! The readers of PDF, Office and picture files are other people's, and run in a child process with limits.

use crate::{
    Content, Passage, decode_text, format::document_task, html::to_markdown, passages, task::Task,
};

/// Any file can be told apart and decoded, and its text is cut into passages that fit and lose no word.
pub fn files(input: &[u8]) {
    let is_read_as_text = matches!(document_task("a.txt", input), Ok(Task::Text));
    assert!(!is_read_as_text || Content::of(input) == Content::Text);
    let text = decode_text(input).repeat(3);
    let passages = passages("a.md", &text);
    assert!(passages.iter().all(|passage| passage.text.len() <= Passage::MAX_BYTES));
    // A table's first row is repeated, and the mark of a page moves into the passage's place.
    let mut kept = passages.iter().flat_map(|passage| passage.text.chars());
    let is_whole = text.chars().filter(is_visible).all(|c| kept.any(|other| other == c));
    assert!(is_whole || text.contains("[page ") || text.contains("[slide "), "{passages:?}");
}

/// Any page can be converted, and the text of a page that is escaped comes out whole.
pub fn html(text: &str) {
    let base = "https://example.com/a/".parse().ok();
    assert!(to_markdown(text, base.as_ref(), usize::MAX, None).is_whole);

    let escaped = text.replace('&', "&amp;").replace('<', "&lt;");
    let page = to_markdown(&escaped, None, usize::MAX, None).text;
    let is_letter = |c: &char| c.is_alphanumeric();
    assert!(page.chars().filter(is_letter).eq(text.chars().filter(is_letter)), "{page:?}");
}

fn is_visible(c: &char) -> bool {
    !c.is_whitespace()
}

#[test]
fn any_file_and_any_page_is_read() {
    let pieces = [
        "# ",
        "\n\n",
        "```\n",
        "茶。",
        "tea ",
        "\0",
        "%PDF-",
        "<",
        ">",
        "<table><tr><td>",
        "</td>",
        "<ol><li>",
        "</ol>",
        "<pre>",
        "<a href=\"b\">",
        "</a>",
        "<script>",
        "&amp;",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let text: String = (0..random.usize(..16)).filter_map(|_| random.choice(pieces)).collect();
        files(text.as_bytes());
        html(&text);
    }
}
