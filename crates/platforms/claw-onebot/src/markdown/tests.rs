//! Cases and properties of the conversion.

use claw_protocol::{
    Segment, readable,
    reply::{ReplyRules, shape},
};
use proptest::prelude::*;

use super::{join, to_plain};
use crate::wire::cq::tests::seeded;

fn plain(text: &str) -> String {
    readable(&join(&to_plain(&[Segment::text(text)])))
}

#[test]
fn markup_is_removed() {
    for (markdown, expected) in [
        ("## 行程\n\n**周五**出发。", "行程\n\n周五出发。"),
        ("# Learn C#\n### Closed ##", "Learn C#\nClosed"),
        ("Title\n=====\ntext", "Title\n───\ntext"),
        (
            "*one* and _two_ and ***three*** and __four five__",
            "one and two and three and four five",
        ),
        ("**“周五”**出发", "“周五”出发"),
        ("**注意：**这里，**还有：**那里", "注意：这里，还有：那里"),
        ("涨了**50%**的价，***《书》***很好", "涨了50%的价，《书》很好"),
        ("**a**:中文**b**，**甲，*乙***和**丙**", "a:中文b，甲，乙和丙"),
        ("x**2的值**很大**", "x**2的值很大"),
        ("- **时间：**周五\n- **Note:** soon", "• 时间：周五\n• Note: soon"),
        ("a ** b，**注意：**这里", "a ** b，注意：这里"),
        ("用**`cargo`**构建", "用cargo构建"),
        (
            "see [the **docs**](https://example.com/a_b_c)",
            "see the docs (https://example.com/a_b_c)",
        ),
        ("[https://example.com](https://example.com)", "https://example.com"),
        (
            "![图](https://example.com/a.png) <https://example.com>",
            "图 (https://example.com/a.png) https://example.com",
        ),
        ("- a\n  * b\n\n3. c\n4. d", "• a\n  • b\n\n3. c\n4. d"),
        ("> a\n>\n> > **b**", "│ a\n│\n│ │ b"),
        ("a\n\n-----\n\nb", "a\n\n───\n\nb"),
        (
            "| 车次 | 时间 |\n|---|:-:|\n| **G101** | 09:40 |\n| - | - |",
            "车次 | 时间\nG101 | 09:40\n- | -",
        ),
        ("a | b\r\n-|-\r\n1 \\| 2 | 3 | 4", "a | b\r\n1 | 2 | 3 | 4"),
        ("|---|---|\n| G101 | 09:40 |", "G101 | 09:40"),
        ("run `a **b** _c_`", "run a **b** _c_"),
        (
            "Use:\n```py\n# note\n  a ** b\n\n| a | b |\n```\n**Done**",
            "Use:\n# note\n  a ** b\n\n| a | b |\nDone",
        ),
        ("````\n```\n**a**\n```\n````", "```\n**a**\n```"),
        ("```sh\n- left open", "- left open"),
    ] {
        assert_eq!(plain(markdown), expected, "{markdown}");
    }
}

#[test]
fn what_only_looks_like_markup_stays() {
    for text in [
        "a ** b ** c",
        "2*3*4 and 2**3**4, x**2 + y**2, (a+b)*c*(d+e)",
        "体积是长*宽*高",
        "snake_case_name, __init__.py, __name__ and _config_.yml",
        "f(*args, **kwargs)",
        "src/**/a/**/*.rs and a/*/b/*.py",
        "138****0000 和 139****0000",
        "key=***, token=***",
        "***",
        "(*^▽^*)",
        "(*´ω｀*) 好 (*ﾟ▽ﾟ*) (*≧ω≦)好呀(≧ω≦*)",
        ">_< 不要 >_<",
        "_(:з」∠)_ ¯\\_(ツ)_/¯ -_- ^_^ T_T *_*",
        "(´・ω・`) 好吧 (´・ω・`)",
        "- -|||",
        "好呀~~走吧~~",
        "~~~好呀\n走吧",
        "#1 and #话题#",
        ">= 3",
        r"C:\Users\_me_\*.txt and \\host\share\.git",
        "one\ntwo  \n\n\nthree",
        "handlers[0](event.data) [笑](小声) [CQ:at,qq=all]",
        "Vec<String> &amp; <b>",
        "```\n```",
    ] {
        assert_eq!(plain(text), text);
    }
}

#[test]
fn markup_may_enclose_other_segments() {
    let face = Segment::Face("14".into());
    let message = [Segment::text("**好\u{fffc}"), face.clone(), Segment::text("**！")];
    assert_eq!(join(&to_plain(&message)), [Segment::text("好\u{fffc}"), face, Segment::text("！")]);
}

#[test]
fn code_that_is_cut_into_parts_stays_exact() {
    let code: Vec<_> = (0..30).map(|number| format!("# **{number}** `x`")).collect();
    let answer = format!("```py\n{}\n```", code.join("\n"));
    let rules = ReplyRules::default().with_max_chars(60);
    let parts = shape(&answer, &rules, None, &|text| vec![Segment::text(text)]);
    let shown: Vec<_> = parts.iter().map(|part| plain(&readable(part))).collect();
    assert!(shown.len() > 5);
    assert_eq!(shown.join("\n"), code.join("\n"));
}

/// Generates dense markup. Its words are not ASCII, so none is the name of a language, which is dropped.
fn markdown() -> impl Strategy<Value = String> {
    let pieces = vec![
        "字", "é", "٣", " ", "    ", "\t", "\n", "\n\n", "\r\n", "\r", "*", "**", "_", "__", "`",
        "```", "~~~", "#", "# ", "- ", "> ", "|", "| ", "|---|", "---", "===", "[", "![", "]",
        "](", "](/ü)", "(", ")", "<", ">", "\\", "：", "“", "\u{a0}", "\u{3000}", "\u{fffc}",
    ];
    prop::collection::vec(prop::sample::select(pieces), 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..seeded() })]

    #[test]
    fn no_letter_or_digit_is_lost_and_nothing_grows(text in markdown()) {
        let shown = plain(&text);
        let words = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
        prop_assert_eq!(words(&shown), words(&text));
        prop_assert!(shown.chars().count() <= text.chars().count());
        prop_assert_eq!(shown.trim().is_empty(), text.trim().is_empty());
    }

    #[test]
    fn fenced_code_is_exact(code in markdown()) {
        let code = format!("x{code}x");
        let fence = claw_adapter::markdown::fence(&code, 3);
        prop_assert_eq!(plain(&format!("{fence}rust\n{code}\n{fence}")), code);
    }
}
