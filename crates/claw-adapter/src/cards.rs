//! Help with closing a question's card.

/// The most code points of a result that are shown. Platforms leave little room under a long question.
const MAX_RESULT_CHARS: usize = 200;

/// Returns the `result` of [`Cards::close`](claw_protocol::adapter::Cards::close) as one line of 1 to 200 code points.
///
/// A result contains people's names, and a name with a line break could otherwise pass for a second result. The line
/// is not escaped. An empty result becomes `Closed`, because platforms refuse an empty text.
///
/// ```
/// assert_eq!(claw_adapter::result_line("Rejected by Bo\n\nApproved"), "Rejected by Bo Approved");
/// assert_eq!(claw_adapter::result_line(&"好".repeat(201)), "好".repeat(199) + "…");
/// assert_eq!(claw_adapter::result_line(" "), "Closed");
/// ```
pub fn result_line(result: &str) -> String {
    let is_gap = |character: char| character.is_whitespace() || character.is_control();
    let words: Vec<_> = result.split(is_gap).filter(|word| !word.is_empty()).collect();
    let line = words.join(" ");
    match line.chars().count() {
        0 => "Closed".into(),
        1..=MAX_RESULT_CHARS => line,
        _ => format!("{line:.*}…", MAX_RESULT_CHARS - 1),
    }
}
