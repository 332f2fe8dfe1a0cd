use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;
use crate::{
    fuzz::{self, compose},
    readable,
};

const FAMILY: &str = "👨‍👩‍👧";

fn parts(text: &str, rules: &ReplyRules) -> Vec<String> {
    shape(text, rules, None, &compose).iter().map(readable).collect()
}

fn quoted() -> ReplyRules {
    ReplyRules { quoted_lines: true, ..ReplyRules::default() }
}

fn cut(text: &str, max_chars: usize) -> Vec<String> {
    parts(text, &ReplyRules { max_chars, ..ReplyRules::default() })
}

#[test]
fn reasoning_is_never_visible() {
    for (answer, expected) in [
        ("  1 < 2\n", "1 < 2"),
        ("<think>hm</think>\n\nFour.", "Four."),
        ("<THINKING>hm</THINKING>Four.", "Four."),
        ("One <think>a</think>two<think>b</think>.", "One two."),
        ("Four.<think>never closed", "Four."),
        ("<think>never closed", ""),
        ("the template opened it\n</think>\nFour.", "Four."),
        ("<think>a <think>b</think> c</think>Four.", "Four."),
        ("<think>\n```\nan open fence\n</think>Four.", "Four."),
        ("a stray ` tick\n<think>and ` another</think>Four.", "a stray ` tick\nFour."),
        ("<thought>hm</thought>Four.", "Four."),
        ("<Reasoning effort=\"low\">\nhm\n</reasoning>Four.", "Four."),
        ("<seed:think>hm</seed:think>Four.", "Four."),
        ("<思考>嗯</思考>四。", "四。"),
        ("<think>hm</thinking>Four.", "Four."),
        ("Four.\n <scratchpad>never closed", "Four."),
        ("◁think▷hm◁/think▷Four.", "Four."),
        ("[THINK]hm[/THINK]Four.", "Four."),
        ("the template opened it[/THINK]Four.", "Four."),
        ("<|channel|>analysis<|message|>hm<|end|><|channel|>final<|message|>Four.", "Four."),
        ("<think>hm</think>```\n<think>\n```", "```\n<think>\n```"),
    ] {
        assert_eq!(visible(answer), expected, "{answer:?}");
    }
}

#[test]
fn words_that_only_look_like_marks_are_kept() {
    for answer in [
        "Send /note <thought> to save one.",
        "The <tool_call> tag wraps a call.",
        "If a <think so b> c, stop.",
        "A <function> is not called [here] or ◁ there.",
    ] {
        assert_eq!(visible(answer), answer);
        assert!(!has_written_call(answer), "{answer}");
    }
}

#[test]
fn a_call_written_as_text_is_found_and_never_visible() {
    for call in [
        r#"<tool_call>{"name": "recall", "arguments": {}}</tool_call>"#,
        r#"<tool_call>{"name": "recall", "argum"#,
        "<function=recall>\n<parameter=query>tea</parameter>\n</function>",
        r#"<minimax:tool_call><invoke name="recall"></invoke></minimax:tool_call>"#,
        r#"<｜DSML｜function_calls><｜DSML｜invoke name="recall"></｜DSML｜invoke></｜DSML｜function_calls>"#,
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>recall<｜tool▁calls▁end｜>",
        "<|tool_calls_section_begin|>functions.recall:0<|tool_calls_section_end|>",
        r#"[TOOL_CALLS][{"name": "recall"}]"#,
    ] {
        let answer = format!("Let me look. {call}");
        assert!(has_written_call(&answer), "{call}");
        assert_eq!(visible(&answer), "Let me look.");
        for quoted in [format!("```\n{call}\n```"), format!("<think>{call}</think>Four.")] {
            assert!(!has_written_call(&quoted), "{quoted}");
        }
    }
}

#[test]
fn no_reply_on_a_line_of_its_own_is_taken_out_except_in_code() {
    for (answer, expected) in [
        ("All is well.\n\nNO_REPLY", "All is well."),
        ("**NO_REPLY**\r\nAll is well.", "All is well."),
        ("\"晚安\"\n\"NO_REPLY\"\n\"好梦\"", "\"晚安\"\n\"好梦\""),
        ("NO_REPLY\nNO_REPLY", "NO_REPLY"),
        ("Write:\n```\nNO_REPLY\n```", "Write:\n```\nNO_REPLY\n```"),
        ("Write:\n`NO_REPLY`", "Write:\n`NO_REPLY`"),
    ] {
        assert_eq!(visible(answer), expected, "{answer:?}");
    }
}

#[test]
fn a_tag_in_code_is_text() {
    for answer in [
        "Like so:\n```xml\n<think>hm</think>\n```",
        "~~~\n</think>",
        "````\n```\n<think>\n````",
        "Write `<think>` and ``a ` </think>``.",
    ] {
        assert_eq!(visible(answer), answer);
    }
}

#[test]
fn no_reply_counts_only_alone() {
    for silent in ["NO_REPLY", "\"NO_REPLY\"", "**NO_REPLY**.", "<think>hm</think> NO_REPLY\n"] {
        assert!(is_no_reply(&visible(silent)), "{silent:?}");
    }
    for spoken in ["", "NO_REPLY means silence", "I would say NO_REPLY", "no_reply"] {
        assert!(!is_no_reply(spoken), "{spoken:?}");
    }
}

#[test]
fn a_quoted_line_is_a_message() {
    assert_eq!(parts("\"等等。\"\r\n\n \"再看看。\" ", &quoted()), ["等等。", "再看看。"]);
    assert_eq!(parts("a\nb\n\"c\"\n\"\"\nd", &quoted()), ["a\nb", "c", "d"]);
    assert_eq!(
        parts("“等等。”\n\"他说“好”\"\n“a \"b\"”", &quoted()),
        ["等等。", "他说“好”", "a \"b\""]
    );
    for whole in
        ["two\nlines", "\"x\" or \"y\"", "“甲”和“乙”", "“mixed\"", "```\n\"x\"\n```", "\"\""]
    {
        assert_eq!(parts(whole, &quoted()), [whole]);
    }
}

#[test]
fn the_rules_decide_about_quotes_and_bare_lines() {
    let text = "\"a\"\nbare\n\"b\"";
    assert_eq!(parts(text, &ReplyRules::default()), [text]);
    let rules = ReplyRules { mixed_lines: MixedLines::QuotedOnly, ..quoted() };
    assert_eq!(parts(text, &rules), ["a", "b"]);
    assert_eq!(parts("only bare", &rules), ["only bare"]);
    let rules = ReplyRules { strip_quotes: false, ..quoted() };
    assert_eq!(parts(text, &rules), ["\"a\"", "bare", "\"b\""]);
    assert_eq!(parts(text, &ReplyRules { max_parts: 2, ..quoted() }), ["a", "bare\nb"]);
}

#[test]
fn cuts_prefer_paragraphs_then_sentences_then_words() {
    assert_eq!(cut("One.\n\nTwo. Three four.", 20), ["One.", "Two. Three four."]);
    assert_eq!(cut("It is 3.5 m. Two three four", 20), ["It is 3.5 m.", "Two three four"]);
    assert_eq!(cut("1. alpha beta gammas delta", 20), ["1. alpha beta gammas", "delta"]);
    assert_eq!(cut("他说：“好。”然后，就走了。", 10), ["他说：“好。”", "然后，就走了。"]);
    assert_eq!(cut("一二三，四五六七八", 6), ["一二三，", "四五六七八"]);
    assert_eq!(cut(&FAMILY.repeat(3), 12), [FAMILY.repeat(2), FAMILY.into()]);
}

#[test]
fn the_lesser_limit_holds_however_many_parts_it_takes() {
    let rules = ReplyRules { max_parts: 1, ..quoted() };
    assert_eq!(shape(&"x".repeat(100), &rules, Some(10), &compose).len(), 10);
}

#[test]
fn a_grapheme_longer_than_a_message_is_cut() {
    let long_grapheme = format!("e{}", "\u{301}".repeat(30));
    let parts = cut(&long_grapheme, 20);
    assert_eq!((parts.len(), parts.concat()), (2, long_grapheme));
}

#[test]
fn a_fence_is_closed_and_reopened() {
    assert_eq!(
        cut("See:\n```py\nif a:\n    b()\n    c()\n    d()\n```\nDone.", 30),
        ["See:", "```py\nif a:\n    b()\n```", "```py\n    c()\n    d()\n```", "Done."]
    );
}

#[test]
fn a_file_goes_alone_and_an_image_does_not() {
    assert_eq!(cut("a ▣ b\n▤ ▤\nc", 100), ["a [image] b", "[file]", "[file]", "c"]);
    assert!(cut(" \n", 100).is_empty());
}

fn text_of(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..120).prop_map(|pieces| pieces.concat())
}

fn without(text: &str, dropped: impl Fn(char) -> bool) -> String {
    text.chars().filter(|c| !c.is_whitespace() && !dropped(*c)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn parts_fit_and_nothing_is_dropped(
        text in text_of(&[
            "word", "字", " ", "     ", "\n", "\r\n", "\n\n", ". ", "。", "\"", "\n\"a\"\n", "☺", "☎", "▣", "▤",
            "\u{fffc}", FAMILY, "\n```\n", "\n  ~~~~\r\n", "`",
        ]),
        max_chars in 20..80_usize,
    ) {
        let shaped = shape(&text, &ReplyRules { max_chars, ..quoted() }, None, &compose);
        for part in &shaped {
            let shown = readable(part).replace("[face 14]", "☺").replace("[image]", "▣");
            prop_assert!(shown.chars().count() <= max_chars && !shown.trim().is_empty(), "{shown:?}");
            prop_assert!(!shown.contains("[file]") || part.len() == 1);
        }
        let families: usize = shaped.iter().map(|part| readable(part).matches(FAMILY).count()).sum();
        prop_assert_eq!(families, text.matches(FAMILY).count());
        let markup = |c| "`~\"".contains(c);
        prop_assert_eq!(
            without(&readable(shaped.iter().flatten()), markup),
            without(&readable(&compose(&text)), markup)
        );
    }

    #[test]
    fn any_answer_is_filtered_and_split_soundly(
        text in text_of(&[
            "a", "3", "6", "字", " ", "\n", "\n\"a\"\n", "\n```\n", "`", "☎", "▤", "<think>", "</THINK>", "test-key",
        ]),
    ) {
        fuzz::filter(&text);
        fuzz::splitter(&text);
    }

    #[test]
    fn each_part_of_a_block_is_a_block_and_they_rejoin(
        lines in prop::collection::vec("[ ]{0,4}[a-z<&🦀]{1,12}", 1..40),
        max_chars in 30..90_usize,
    ) {
        let code = lines.join("\n");
        let parts = cut(&format!("```rs\n{code}\n```"), max_chars);
        prop_assert!(parts.iter().all(|part| part.chars().count() <= max_chars));
        let pieces: Option<Vec<_>> =
            parts.iter().map(|part| part.strip_prefix("```rs\n")?.strip_suffix("\n```")).collect();
        prop_assert_eq!(pieces.map(|pieces| pieces.join("\n")), Some(code));
    }

    #[test]
    fn whatever_a_block_holds_stays_hidden(
        hidden in text_of(&["secret", "`", "\n", "\n```\n", "<", "字", "<think>"]),
        closed: bool,
    ) {
        let answer = format!("Four.<think>{hidden}{}", if closed { "</think>" } else { "" });
        prop_assert_eq!(visible(&answer), "Four.");
    }
}
