//! Turns a fuzzer's short input into a text that is dense in markup, and long enough to reach size limits, deep
//! nesting and quadratic time.

/// The text between two of these is repeated.
const MARK: &str = "{{}}";
const REPEATS: usize = 600;
/// This is more than any platform takes in one message.
const MAX_CHARS: usize = 6000;

/// With these, changing one byte changes one piece of markup.
#[rustfmt::skip]
const PIECES: [&str; 32] = [
    "\n\n", "**", "~~", "``", "```", "\n```\n", "~~~", "    ", "> ", "- ", "1. ", "100. ",
    "# ", "\n===\n", "|\n-|\n", "![", "[a]: ", "[](<>)", "](x)", "](https://a.example)", "https://a.example/",
    "&lt;", "&#10;", "&#13;", "&#32;", "&#96;", "<b>", "<at id=all>", "<@U1>", "@a", "`![a](b)`", "好",
];

/// Reads `input` as text. A byte that is not UTF-8 picks a piece, and what stands between two marks is repeated.
pub(crate) fn stretch(input: &[u8]) -> String {
    let mut text = String::new();
    for chunk in input.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| PIECES[usize::from(*byte) % PIECES.len()]));
    }
    let pieces = text.split(MARK).zip([1, REPEATS].into_iter().cycle());
    let pieces = pieces.flat_map(|(piece, times)| std::iter::repeat_n(piece, times));
    let mut text: String = pieces.collect();
    if let Some((end, _)) = text.char_indices().nth(MAX_CHARS) {
        text.truncate(end);
    }
    text
}

#[test]
fn bytes_pick_pieces_and_marks_repeat_up_to_a_limit() {
    assert_eq!(stretch(b"\x81a\x81"), "**a**");
    assert_eq!(stretch(b"a{{}}b{{}}c"), format!("a{}c", "b".repeat(REPEATS)));
    assert_eq!(stretch(format!("{MARK}{}", "好".repeat(20)).as_bytes()), "好".repeat(MAX_CHARS));
}
