//! Times in Chinese.

use jiff::civil::Date;

use super::{
    Days, EARLY, LATE, MIDDLE, Parsed, Period, Unit, WHOLE, as_year, single,
    tokens::Token::{self, Number as N, Word as W},
};

/// Reads the period with which `tokens` begin.
pub(super) fn period<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    dated(tokens, today).or_else(|| stepped(tokens, today)).or_else(|| counted(tokens, today))
}

/// `2023年`, `去年5月`, `5月8日`.
fn dated<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    let present = i32::from(today.year());
    let (year, rest) = match tokens {
        [N(year), W("年"), rest @ ..] => (Some(as_year(*year)?), rest),
        [W("今"), W("年"), rest @ ..] => (Some(present), rest),
        [W("去"), W("年"), rest @ ..] => (Some(present - 1), rest),
        [W("前"), W("年"), rest @ ..] => (Some(present - 2), rest),
        _ => (None, tokens),
    };
    let ([N(month), W("月"), rest @ ..] | [W("的"), N(month), W("月"), rest @ ..]) = rest else {
        return Some((Period::year(year?)?, rest));
    };
    let (days, rest) = days(rest)?;
    Some((Period::in_month(year, *month, days)?, rest))
}

/// `上周三`, `上上个月`, `这个周末`, `周五`.
fn stepped<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    let (count, rest) = match tokens {
        [W("上"), W("上"), rest @ ..] => (Some(2), rest),
        [W("上"), rest @ ..] => (Some(1), rest),
        [W("这" | "本"), rest @ ..] => (Some(0), rest),
        [W("下"), rest @ ..] => (Some(-1), rest),
        _ => (None, tokens),
    };
    let (unit, rest) = unit(rest)?;
    let (weekday, rest) = match (unit, rest) {
        (Unit::Week, [N(day @ 1..=6), rest @ ..]) => (*day, rest),
        (Unit::Week, [W("日" | "天"), rest @ ..]) => (7, rest),
        (Unit::Week | Unit::Weekend, _) => return Some((unit.ago(today, count?)?, rest)),
        (Unit::Month, _) => {
            let (date, (days, rest)) = (unit.before(today, count?)?, days(rest)?);
            return Some((
                Period::in_month(Some(date.year().into()), date.month().into(), days)?,
                rest,
            ));
        }
        _ => return None,
    };
    let period = match count {
        Some(weeks) => Period::weekday(today, weeks, weekday),
        None => Period::latest_weekday(today, 0, weekday),
    };
    Some((period?, rest))
}

/// `昨天`, `三天前`, `最近两周`.
fn counted<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    let (period, rest) = match tokens {
        [W("今"), W("天" | "日" | "早" | "晚"), rest @ ..] => (Unit::Day.ago(today, 0), rest),
        [W("昨"), W("天" | "日" | "晚" | "夜"), rest @ ..] => (Unit::Day.ago(today, 1), rest),
        [W("前"), W("天" | "晚"), rest @ ..] => (Unit::Day.ago(today, 2), rest),
        [W("大"), W("前"), W("天"), rest @ ..] => (Unit::Day.ago(today, 3), rest),
        [W("前" | "这"), W("几") | N(2), W("天"), rest @ ..]
        | [W("几"), W("天"), W("前"), rest @ ..] => (Unit::Day.past(today, 7), rest),
        [W("近"), N(count), rest @ ..] | [W("过"), W("去"), N(count), rest @ ..] => {
            let (unit, rest) = unit(rest)?;
            (unit.past(today, *count), rest)
        }
        [N(count), rest @ ..] => match unit(rest)? {
            (unit, [W("前"), rest @ ..] | [W("以" | "之"), W("前"), rest @ ..]) => {
                (unit.ago(today, *count), rest)
            }
            _ => return None,
        },
        _ => return None,
    };
    Some((period?, rest))
}

fn unit<'a>(tokens: &'a [Token<'a>]) -> Option<(Unit, &'a [Token<'a>])> {
    Some(match tokens.strip_prefix(&[W("个")]).unwrap_or(tokens) {
        [W("天"), rest @ ..] => (Unit::Day, rest),
        [W("周"), W("末"), rest @ ..] => (Unit::Weekend, rest),
        [W("周"), rest @ ..] | [W("星"), W("期"), rest @ ..] | [W("礼"), W("拜"), rest @ ..] => {
            (Unit::Week, rest)
        }
        [W("月"), rest @ ..] => (Unit::Month, rest),
        [W("年"), rest @ ..] => (Unit::Year, rest),
        _ => return None,
    })
}

/// Reads what may follow a month.
fn days<'a>(tokens: &'a [Token<'a>]) -> Option<(Days, &'a [Token<'a>])> {
    Some(match tokens.strip_prefix(&[W("份")]).unwrap_or(tokens) {
        [
            N(first),
            W("日" | "号"),
            W("至" | "到" | "-" | "~"),
            N(last),
            W("日" | "号"),
            rest @ ..,
        ] if first < last => ((single(*first)?.0, single(*last)?.1), rest),
        [N(day), W("日" | "号"), rest @ ..] => (single(*day)?, rest),
        [W("初"), rest @ ..] | [W("上"), W("旬"), rest @ ..] => (EARLY, rest),
        [W("中"), rest @ ..] => (MIDDLE, rest),
        [W("底" | "末"), rest @ ..] | [W("下"), W("旬"), rest @ ..] => (LATE, rest),
        rest => (WHOLE, rest),
    })
}
