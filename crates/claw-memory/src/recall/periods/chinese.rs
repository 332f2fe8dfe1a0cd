//! Reads dates and periods that are written in Chinese.

use jiff::civil::Date;

use super::{
    Days, EARLY_MONTH, LATE_MONTH, MID_MONTH, Parsed, Period, Unit, WHOLE_MONTH, as_year,
    single_day,
    tokens::Token::{self, Number, Word},
};

/// Reads the period with which `tokens` begin.
pub(super) fn period<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    calendar_date(tokens, today)
        .or_else(|| relative(tokens, today))
        .or_else(|| counted(tokens, today))
}

/// Reads forms such as `2023年`, `去年5月`, `5月8日`.
fn calendar_date<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    let this_year = i32::from(today.year());
    let (year, rest) = match tokens {
        [Number(year), Word("年"), rest @ ..] => (Some(as_year(*year)?), rest),
        [Word("今"), Word("年"), rest @ ..] => (Some(this_year), rest),
        [Word("去"), Word("年"), rest @ ..] => (Some(this_year - 1), rest),
        [Word("前"), Word("年"), rest @ ..] => (Some(this_year - 2), rest),
        _ => (None, tokens),
    };
    let ([Number(month), Word("月"), rest @ ..]
    | [Word("的"), Number(month), Word("月"), rest @ ..]) = rest
    else {
        return Some((Period::year(year?)?, rest));
    };
    let (days, rest) = days(rest)?;
    Some((Period::in_month(year, *month, days)?, rest))
}

/// Reads forms such as `上周三`, `上上个月`, `这个周末`, `周五`.
fn relative<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    let (count, rest) = match tokens {
        [Word("上"), Word("上"), rest @ ..] => (Some(2), rest),
        [Word("上"), rest @ ..] => (Some(1), rest),
        [Word("这" | "本"), rest @ ..] => (Some(0), rest),
        [Word("下"), rest @ ..] => (Some(-1), rest),
        _ => (None, tokens),
    };
    let (unit, rest) = unit(rest)?;
    let (weekday, rest) = match (unit, rest) {
        (Unit::Week, [Number(day @ 1..=6), rest @ ..]) => (*day, rest),
        (Unit::Week, [Word("日" | "天"), rest @ ..]) => (7, rest),
        (Unit::Week | Unit::Weekend, _) => return Some((unit.ago(today, count?)?, rest)),
        (Unit::Month, _) => {
            let date = unit.before(today, count?)?;
            let (days, rest) = days(rest)?;
            let period = Period::in_month(Some(date.year().into()), date.month().into(), days)?;
            return Some((period, rest));
        }
        _ => return None,
    };
    let period = match count {
        Some(weeks) => Period::weekday(today, weeks, weekday),
        None => Period::latest_weekday(today, 0, weekday),
    };
    Some((period?, rest))
}

/// Reads forms such as `昨天`, `三天前`, `最近两周`.
fn counted<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    let (period, rest) = match tokens {
        [Word("今"), Word("天" | "日" | "早" | "晚"), rest @ ..] => {
            (Unit::Day.ago(today, 0), rest)
        }
        [Word("昨"), Word("天" | "日" | "晚" | "夜"), rest @ ..] => {
            (Unit::Day.ago(today, 1), rest)
        }
        [Word("前"), Word("天" | "晚"), rest @ ..] => (Unit::Day.ago(today, 2), rest),
        [Word("大"), Word("前"), Word("天"), rest @ ..] => (Unit::Day.ago(today, 3), rest),
        [Word("前" | "这"), Word("几") | Number(2), Word("天"), rest @ ..]
        | [Word("几"), Word("天"), Word("前"), rest @ ..] => (Unit::Day.past(today, 7), rest),
        [Word("近"), Number(count), rest @ ..]
        | [Word("过"), Word("去"), Number(count), rest @ ..] => {
            let (unit, rest) = unit(rest)?;
            (unit.past(today, *count), rest)
        }
        [Number(count), rest @ ..] => match unit(rest)? {
            (unit, [Word("前"), rest @ ..] | [Word("以" | "之"), Word("前"), rest @ ..]) => {
                (unit.ago(today, *count), rest)
            }
            _ => return None,
        },
        _ => return None,
    };
    Some((period?, rest))
}

fn unit<'a>(tokens: &'a [Token<'a>]) -> Option<(Unit, &'a [Token<'a>])> {
    Some(match tokens.strip_prefix(&[Word("个")]).unwrap_or(tokens) {
        [Word("天"), rest @ ..] => (Unit::Day, rest),
        [Word("周"), Word("末"), rest @ ..] => (Unit::Weekend, rest),
        [Word("周"), rest @ ..]
        | [Word("星"), Word("期"), rest @ ..]
        | [Word("礼"), Word("拜"), rest @ ..] => (Unit::Week, rest),
        [Word("月"), rest @ ..] => (Unit::Month, rest),
        [Word("年"), rest @ ..] => (Unit::Year, rest),
        _ => return None,
    })
}

/// Reads what may follow a month.
fn days<'a>(tokens: &'a [Token<'a>]) -> Option<(Days, &'a [Token<'a>])> {
    Some(match tokens.strip_prefix(&[Word("份")]).unwrap_or(tokens) {
        [
            Number(first),
            Word("日" | "号"),
            Word("至" | "到" | "-" | "~"),
            Number(last),
            Word("日" | "号"),
            rest @ ..,
        ] if first < last => ((single_day(*first)?.0, single_day(*last)?.1), rest),
        [Number(day), Word("日" | "号"), rest @ ..] => (single_day(*day)?, rest),
        [Word("初"), rest @ ..] | [Word("上"), Word("旬"), rest @ ..] => (EARLY_MONTH, rest),
        [Word("中"), rest @ ..] => (MID_MONTH, rest),
        [Word("底" | "末"), rest @ ..] | [Word("下"), Word("旬"), rest @ ..] => {
            (LATE_MONTH, rest)
        }
        rest => (WHOLE_MONTH, rest),
    })
}
