//! Splits a query into numbers, words and single characters.

const DIGITS: &str = "零一二三四五六七八九";

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Token<'a> {
    /// Written in Arabic or in Chinese numerals.
    Number(i32),
    /// A run of Latin letters, or any one other character.
    Word(&'a str),
}

/// Returns `text` in lower case, with one spelling for characters that have several.
pub(super) fn normalise(text: &str) -> String {
    let normalise = |c: char| match c {
        '！'..='～' => char::from_u32(u32::from(c) - 0xFEE0).unwrap_or(c),
        '〇' => '零',
        '两' | '兩' => '二',
        '個' => '个',
        '週' => '周',
        '號' => '号',
        '這' => '这',
        '禮' => '礼',
        '幾' => '几',
        '過' => '过',
        _ => c,
    };
    text.chars().map(|c| normalise(c).to_ascii_lowercase()).collect()
}

/// Splits `text` into tokens, leaving out spaces and commas.
pub(super) fn split(mut text: &str) -> Vec<Token<'_>> {
    let runs: [fn(char) -> bool; 3] =
        [|c| c.is_ascii_digit(), |c| c.is_ascii_alphabetic(), |c| c == '十' || DIGITS.contains(c)];
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let end = match runs.iter().find(|run| run(first)) {
            Some(run) => text.find(|c| !run(c)).unwrap_or(text.len()),
            None => first.len_utf8(),
        };
        let (token, rest) = text.split_at(end);
        text = rest;
        if !first.is_whitespace() && first != ',' {
            let number = token.parse().ok().or_else(|| chinese_number(token));
            tokens.push(number.map_or(Token::Word(token), Token::Number));
        }
    }
    tokens
}

/// Reads `二十三` and `二零二三`.
fn chinese_number(text: &str) -> Option<i32> {
    let digits = |text: &str| {
        text.chars().try_fold(0_i32, |number, c| {
            let digit = DIGITS.chars().position(|digit| digit == c)?;
            number.checked_mul(10)?.checked_add(digit as i32)
        })
    };
    match text.split_once('十') {
        Some((tens, ones)) => digits(tens)?.max(1).checked_mul(10)?.checked_add(digits(ones)?),
        None => digits(text),
    }
}
