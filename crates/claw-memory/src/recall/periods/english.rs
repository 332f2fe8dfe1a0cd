//! Reads dates and periods that are written in English.

use jiff::civil::Date;

use super::{
    Days, EARLY_MONTH, LATE_MONTH, MID_MONTH, Parsed, Period, Unit, WHOLE_MONTH, as_year,
    single_day,
    tokens::Token::{self, Number, Word},
};

const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const NUMBERS: &str = "one two three four five six seven eight nine ten eleven twelve";

/// Reads the period with which `tokens` begin.
pub(super) fn period<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    calendar_date(tokens, today)
        .or_else(|| counted(tokens, today))
        .or_else(|| relative(tokens, today))
}

/// Reads forms such as `8th of May`, `May 8, 2023`, `in early May`, `last May`.
fn calendar_date<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    let (lead, rest) = match tokens {
        [Word("early"), rest @ ..] | [Word("beginning" | "start"), Word("of"), rest @ ..] => {
            (Some(EARLY_MONTH), rest)
        }
        [Word("mid"), Word("-"), rest @ ..]
        | [Word("mid"), rest @ ..]
        | [Word("middle"), Word("of"), rest @ ..] => (Some(MID_MONTH), rest),
        [Word("late"), rest @ ..] | [Word("end"), Word("of"), rest @ ..] => {
            (Some(LATE_MONTH), rest)
        }
        [Word("in" | "during" | "since" | "last"), rest @ ..] => (Some(WHOLE_MONTH), rest),
        _ => day(tokens).map_or((None, tokens), |(day, rest)| {
            (Some(day), rest.strip_prefix(&[Word("of")]).unwrap_or(rest))
        }),
    };
    let [Word(name), rest @ ..] = rest else { return None };
    let month = month(name)?;
    let (days, rest) = day(rest).map_or((lead, rest), |(day, rest)| (Some(day), rest));
    let this_year = i32::from(today.year());
    let (year, rest) = match rest.strip_prefix(&[Word("of")]).unwrap_or(rest) {
        [Number(year), rest @ ..] if as_year(*year).is_some() => (Some(*year), rest),
        [Word("this"), Word("year"), rest @ ..] => (Some(this_year), rest),
        [Word("last"), Word("year"), rest @ ..] => (Some(this_year - 1), rest),
        _ if tokens.starts_with(&[Word("last")]) => {
            (Some(this_year - i32::from(month >= today.month().into())), rest)
        }
        _ => (None, rest),
    };
    // Without a day or a year, short names such as `may` and `april` are as often verbs or people.
    if days.is_none() && year.is_none() && name.len() <= "august".len() {
        return None;
    }
    Some((Period::in_month(year, month, days.unwrap_or(WHOLE_MONTH))?, rest))
}

/// Reads forms such as `three days ago`, `the past 2 weeks`.
fn counted<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    match tokens {
        [Word("few" | "several"), Word("days"), Word("ago"), rest @ ..]
        | [Word("the"), Word("other"), Word("day"), rest @ ..] => {
            Some((Unit::Day.past(today, 7)?, rest))
        }
        [Word("couple"), Word("of"), Word(name), Word("ago"), rest @ ..] => {
            Some((unit(name)?.ago(today, 2)?, rest))
        }
        [number, Word(name), Word("ago"), rest @ ..] => {
            Some((unit(name)?.ago(today, count(number)?)?, rest))
        }
        [Word("last" | "past"), number, Word(name), rest @ ..] => {
            Some((unit(name)?.past(today, count(number)?)?, rest))
        }
        _ => None,
    }
}

/// Reads forms such as `yesterday`, `last week`, `on Friday`, `in 2023`.
fn relative<'a>(tokens: &'a [Token<'a>], today: Date) -> Parsed<'a> {
    let (period, rest) = match tokens {
        [Word("today" | "tonight"), rest @ ..]
        | [Word("this"), Word("morning" | "afternoon" | "evening"), rest @ ..] => {
            (Unit::Day.ago(today, 0), rest)
        }
        [Word("yesterday"), rest @ ..] | [Word("last"), Word("night"), rest @ ..] => {
            (Unit::Day.ago(today, 1), rest)
        }
        [Word("day"), Word("before"), Word("yesterday"), rest @ ..] => {
            (Unit::Day.ago(today, 2), rest)
        }
        [Word("in" | "during" | "of"), Number(year), rest @ ..]
            if !matches!(rest, [Word("-" | "/" | "."), Number(_), ..]) =>
        {
            (Period::year(as_year(*year)?), rest)
        }
        // "The last week of May" is not last week.
        [Word("last"), Word(_), Word("of"), ..] => return None,
        [Word(step @ ("last" | "this" | "past" | "on")), Word(name), rest @ ..] => {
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
        [Number(day @ 1..=31), Word("st" | "nd" | "rd" | "th"), rest @ ..]
        | [Number(day @ 1..=31), rest @ ..] => Some((single_day(*day)?, rest)),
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
        Number(number) => Some(*number),
        Word("a") => Some(1),
        Word("couple") => Some(2),
        Word("few") => Some(3),
        Word(word) => position(NUMBERS, word),
    }
}

/// Returns the position of `word` among the space-separated `words`, counting from 1.
fn position(words: &str, word: &str) -> Option<i32> {
    (1..).zip(words.split(' ')).find_map(|(number, known)| (known == word).then_some(number))
}
