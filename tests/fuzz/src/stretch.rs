//! Long texts from short inputs, so that the fuzzer reaches size limits, deep nesting and quadratic time.

const MARK: &str = "{{}}";
const REPEATS: usize = 600;
/// More than any platform takes in one message.
const MAX_CHARS: usize = 6000;

/// Reads `input` as text, in which what stands between two marks is repeated.
pub(crate) fn stretch(input: &[u8]) -> String {
    let text = String::from_utf8_lossy(input);
    let pieces = text.split(MARK).zip([1, REPEATS].into_iter().cycle());
    let pieces = pieces.flat_map(|(piece, times)| std::iter::repeat_n(piece, times));
    let mut text: String = pieces.collect();
    if let Some((end, _)) = text.char_indices().nth(MAX_CHARS) {
        text.truncate(end);
    }
    text
}

#[test]
fn what_is_marked_is_repeated_up_to_a_limit() {
    assert_eq!(stretch(b"a{{}}b{{}}c"), format!("a{}c", "b".repeat(REPEATS)));
    assert_eq!(stretch(format!("{MARK}{}", "好".repeat(20)).as_bytes()), "好".repeat(MAX_CHARS));
}
