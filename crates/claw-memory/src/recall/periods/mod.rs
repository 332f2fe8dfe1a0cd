//! Finds the times that a query names, such as `8 May 2023`, `last week`, `五月初` or `昨天`.

mod chinese;
mod english;
#[cfg(test)]
mod tests;
mod tokens;

use std::ops::RangeInclusive;

use jiff::{Span, civil::Date};

use self::tokens::Token;

/// The most periods that are read from one query.
const MAX_PERIODS: usize = 8;

/// Some whole days.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Period {
    /// From one day to another, both included.
    Between(Date, Date),
    /// A month and its first and last day, in any year.
    Yearly(i8, Days),
}

/// The first and the last of some days of a month. The last may lie past its end.
type Days = (i8, i8);
const WHOLE_MONTH: Days = (1, 31);
const EARLY_MONTH: Days = (1, 10);
const MID_MONTH: Days = (11, 20);
const LATE_MONTH: Days = (21, 31);

/// A period, and the tokens that follow its name.
type Parsed<'a> = Option<(Period, &'a [Token<'a>])>;

#[derive(Clone, Copy)]
enum Unit {
    Day,
    Week,
    Weekend,
    Month,
    Year,
}

/// Returns the periods that `text` names, said on the day `today`.
pub(super) fn find_periods(text: &str, today: Date) -> Vec<Period> {
    let text = tokens::normalise(text);
    let tokens = tokens::split(&text);
    let mut rest = &tokens[..];
    let mut periods = Vec::new();
    while let [_, next @ ..] = rest
        && periods.len() < MAX_PERIODS
    {
        let parsed = numeric(rest)
            .or_else(|| chinese::period(rest, today))
            .or_else(|| english::period(rest, today));
        periods.extend(parsed.map(|(period, _)| period));
        rest = parsed.map_or(next, |(_, rest)| rest);
    }
    periods
}

impl Period {
    /// Returns the first and the last day of each time that it occurs. One without a year occurs in all `years`.
    pub(super) fn dates(self, years: RangeInclusive<i16>) -> Vec<(Date, Date)> {
        match self {
            Self::Between(from, to) => vec![(from, to)],
            Self::Yearly(month, days) => {
                years.filter_map(|year| dates(year, month, days)).collect()
            }
        }
    }

    fn in_month(year: Option<i32>, month: i32, days: Days) -> Option<Self> {
        let month = month.try_into().ok()?;
        match year {
            Some(year) => {
                dates(year.try_into().ok()?, month, days).map(|(from, to)| Self::Between(from, to))
            }
            // 2000 had a leap day.
            None => dates(2000, month, days).map(|_| Self::Yearly(month, days)),
        }
    }

    fn year(year: i32) -> Option<Self> {
        Unit::Year.around(Date::new(year.try_into().ok()?, 1, 1).ok()?)
    }

    /// The day `weekday`, from 1 for Monday, of the week that was `weeks` ago.
    fn weekday(today: Date, weeks: i32, weekday: i32) -> Option<Self> {
        let monday = i32::from(today.weekday().to_monday_one_offset());
        Unit::Day.ago(today, 7 * weeks + monday - weekday)
    }

    /// The latest `weekday` that is at least `days` ago.
    fn latest_weekday(today: Date, days: i32, weekday: i32) -> Option<Self> {
        let since = i32::from(today.weekday().to_monday_one_offset()) - weekday;
        Unit::Day.ago(today, (since - days).rem_euclid(7) + days)
    }
}

impl Unit {
    /// The day, week, month or year that was `count` before the present one.
    fn ago(self, today: Date, count: i32) -> Option<Period> {
        self.around(self.before(today, count)?)
    }

    /// The last `count` of these, up to today.
    fn past(self, today: Date, count: i32) -> Option<Period> {
        Some(Period::Between(self.before(today, count)?, today))
    }

    fn before(self, date: Date, count: i32) -> Option<Date> {
        let span = match self {
            Self::Day => Span::new().try_days(count),
            Self::Week | Self::Weekend => Span::new().try_weeks(count),
            Self::Month => Span::new().try_months(count),
            Self::Year => Span::new().try_years(count),
        };
        date.checked_sub(span.ok()?).ok()
    }

    /// Returns the day, week, weekend, month or year that `date` belongs to. Weeks begin on Monday.
    fn around(self, date: Date) -> Option<Period> {
        let weekday = i32::from(date.weekday().to_monday_one_offset());
        let day = |number| Self::Day.before(date, weekday - number);
        Some(match self {
            Self::Day => Period::Between(date, date),
            Self::Week => Period::Between(day(1)?, day(7)?),
            Self::Weekend => Period::Between(day(6)?, day(7)?),
            Self::Month => Period::Between(date.first_of_month(), date.last_of_month()),
            Self::Year => Period::Between(date.first_of_year(), date.last_of_year()),
        })
    }
}

/// Reads `2023-05-08`, `2023/5/8` or `2023-05`. Forms such as `5/8` mean different days to different people.
fn numeric<'a>(tokens: &'a [Token<'a>]) -> Parsed<'a> {
    use Token::{Number, Word};
    let (year, month, days, rest) = match tokens {
        [
            Number(year),
            Word(a @ ("-" | "/" | ".")),
            Number(month),
            Word(b),
            Number(day),
            rest @ ..,
        ] if a == b => (year, month, single_day(*day)?, rest),
        [Number(year), Word("-" | "/"), Number(month), rest @ ..] => {
            (year, month, WHOLE_MONTH, rest)
        }
        _ => return None,
    };
    Some((Period::in_month(Some(as_year(*year)?), *month, days)?, rest))
}

fn as_year(number: i32) -> Option<i32> {
    (1900..2100).contains(&number).then_some(number)
}

fn single_day(day: i32) -> Option<Days> {
    day.try_into().ok().map(|day| (day, day))
}

fn dates(year: i16, month: i8, (first, last): Days) -> Option<(Date, Date)> {
    let from = Date::new(year, month, first).ok()?;
    Some((from, Date::new(year, month, last.min(from.days_in_month())).ok()?))
}
