//! Times in English.

use jiff::civil::Date;

use super::{
    Days, EARLY, LATE, MIDDLE, Parsed, Period, Unit, WHOLE, as_year, single,
    tokens::Token::{self, Number as N, Word as W},
};

const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const NUMBERS: &str = "one two three four five six seven eight nine ten eleven twelve";

/// Reads the period with which `tokens` begin.
pub(super) fn period<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    dated(tokens, today).or_else(|| counted(tokens, today)).or_else(|| relative(tokens, today))
}

/// `8th of May`, `May 8, 2023`, `in early May`, `last May`.
fn dated<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    let (lead, rest) = match tokens {
        [W("early"), rest @ ..] | [W("beginning" | "start"), W("of"), rest @ ..] => {
            (Some(EARLY), rest)
        }
        [W("mid"), W("-"), rest @ ..]
        | [W("mid"), rest @ ..]
        | [W("middle"), W("of"), rest @ ..] => (Some(MIDDLE), rest),
        [W("late"), rest @ ..] | [W("end"), W("of"), rest @ ..] => (Some(LATE), rest),
        [W("in" | "during" | "since" | "last"), rest @ ..] => (Some(WHOLE), rest),
        _ => day(tokens).map_or((None, tokens), |(day, rest)| {
            (Some(day), rest.strip_prefix(&[W("of")]).unwrap_or(rest))
        }),
    };
    let [W(name), rest @ ..] = rest else { return None };
    let month = month(name)?;
    let (days, rest) = day(rest).map_or((lead, rest), |(day, rest)| (Some(day), rest));
    let present = i32::from(today.year());
    let (year, rest) = match rest.strip_prefix(&[W("of")]).unwrap_or(rest) {
        [N(year), rest @ ..] if as_year(*year).is_some() => (Some(*year), rest),
        [W("this"), W("year"), rest @ ..] => (Some(present), rest),
        [W("last"), W("year"), rest @ ..] => (Some(present - 1), rest),
        _ if tokens.starts_with(&[W("last")]) => {
            (Some(present - i32::from(month >= today.month().into())), rest)
        }
        _ => (None, rest),
    };
    // Alone, the short names are as often verbs or people.
    if days.is_none() && year.is_none() && name.len() <= "august".len() {
        return None;
    }
    Some((Period::in_month(year, month, days.unwrap_or(WHOLE))?, rest))
}

/// `three days ago`, `the past 2 weeks`.
fn counted<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    match tokens {
        [W("few" | "several"), W("days"), W("ago"), rest @ ..]
        | [W("the"), W("other"), W("day"), rest @ ..] => Some((Unit::Day.past(today, 7)?, rest)),
        [W("couple"), W("of"), W(name), W("ago"), rest @ ..] => {
            Some((unit(name)?.ago(today, 2)?, rest))
        }
        [number, W(name), W("ago"), rest @ ..] => {
            Some((unit(name)?.ago(today, count(number)?)?, rest))
        }
        [W("last" | "past"), number, W(name), rest @ ..] => {
            Some((unit(name)?.past(today, count(number)?)?, rest))
        }
        _ => None,
    }
}

/// `yesterday`, `last week`, `on Friday`, `in 2023`.
fn relative<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    let (period, rest) = match tokens {
        [W("today" | "tonight"), rest @ ..]
        | [W("this"), W("morning" | "afternoon" | "evening"), rest @ ..] => {
            (Unit::Day.ago(today, 0), rest)
        }
        [W("yesterday"), rest @ ..] | [W("last"), W("night"), rest @ ..] => {
            (Unit::Day.ago(today, 1), rest)
        }
        [W("day"), W("before"), W("yesterday"), rest @ ..] => (Unit::Day.ago(today, 2), rest),
        [W("in" | "during" | "of"), N(year), rest @ ..]
            if !matches!(rest, [W("-" | "/" | "."), N(_), ..]) =>
        {
            (Period::year(as_year(*year)?), rest)
        }
        // "The last week of May" is not last week.
        [W("last"), W(_), W("of"), ..] => return None,
        [W(step @ ("last" | "this" | "past" | "on")), W(name), rest @ ..] => {
            let back = i32::from(*step == "last");
            let period = match (position(WEEKDAYS, name), *step) {
                (Some(weekday), "this") => Period::weekday(today, 0, weekday),
                (Some(weekday), _) => Period::latest_weekday(today, back, weekday),
                (None, "on") => None,
                (None, "past") => unit(name)?.past(today, 1),
                (None, _) => unit(name)?.ago(today, back),
            };
            (period, rest)
        }
        _ => return None,
    };
    Some((period?, rest))
}

fn day<'a>(tokens: &'a [Token<'a>]) -> Option<(Days, &'a [Token<'a>])> {
    match tokens {
        [N(day @ 1..=31), W("st" | "nd" | "rd" | "th"), rest @ ..]
        | [N(day @ 1..=31), rest @ ..] => Some((single(*day)?, rest)),
        _ => None,
    }
}

fn month(name: &str) -> Option<i32> {
    let short = name.len() == 3 || name == "sept";
    let fits = |month: &str| month == name || short && month.starts_with(name);
    (1..).zip(MONTHS.split(' ')).find_map(|(number, month)| fits(month).then_some(number))
}

fn unit(name: &str) -> Option<Unit> {
    Some(match name.strip_suffix('s').unwrap_or(name) {
        "day" => Unit::Day,
        "week" => Unit::Week,
        "weekend" => Unit::Weekend,
        "month" => Unit::Month,
        "year" => Unit::Year,
        _ => return None,
    })
}

fn count(token: &Token<'_>) -> Option<i32> {
    match token {
        N(number) => Some(*number),
        W("a") => Some(1),
        W("couple") => Some(2),
        W("few") => Some(3),
        W(word) => position(NUMBERS, word),
    }
}

/// Counts from 1.
fn position(words: &str, word: &str) -> Option<i32> {
    (1..).zip(words.split(' ')).find_map(|(number, known)| (known == word).then_some(number))
}
