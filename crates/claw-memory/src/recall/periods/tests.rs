use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;

/// A Wednesday.
const TODAY: Date = Date::constant(2024, 3, 13);

/// Checks each of the phrases between bars. A period without a year is shown in the year 2000.
#[track_caller]
fn check(phrases: &str, expected: &str) {
    for phrase in phrases.split('|') {
        let dates =
            find_periods(phrase, TODAY).into_iter().flat_map(|period| period.dates(2000..=2000));
        let shown = dates.map(|(a, b)| if a == b { a.to_string() } else { format!("{a}..{b}") });
        assert_eq!(shown.collect::<Vec<_>>().join(" "), expected, "{phrase}");
    }
}

#[test]
fn dates_are_read_in_both_languages() {
    check("on 8 May, 2023|May 8th 2023|the 8th of may last year|in 2023-05-08", "2023-05-08");
    check("2023年5月8日|二〇二三年五月八号|去年的5月8號|２０２３/５/８", "2023-05-08");
    check("in May 2023|last May|2023年5月份|2023-05", "2023-05-01..2023-05-31");
    check("late Feb|the end of February|二月底|2月下旬|2月21日至29日", "2000-02-21..2000-02-29");
    check("in 2023|last year|去年|一年前", "2023-01-01..2023-12-31");
    check("Dec 25 and 十一月二十三日", "2000-12-25 2000-11-23");
}

#[test]
fn relative_times_count_from_today() {
    check("Yesterday?|last night|a day ago|on Tuesday|昨天说的|昨晚|周二", "2024-03-12");
    check("the day before yesterday|a couple of days ago|前天|两天前|这周一", "2024-03-11");
    check("last week|上周|上个星期|一周前", "2024-03-04..2024-03-10");
    check("last Wednesday|上周三|上禮拜三", "2024-03-06");
    check("last weekend|上个周末", "2024-03-09..2024-03-10");
    check("last month|上个月", "2024-02-01..2024-02-29");
    check("the past two weeks|最近两周|过去14天", "2024-02-28..2024-03-13");
}

#[test]
fn other_words_name_no_time() {
    check("May I march with April?|the last one|5/8|2023 apples|三个月|13月|2月30日|周围|上天", "");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_mix_of_time_words_gives_few_and_ordered_periods(words in prop::collection::vec(select(
        "0 8 31 200 2023 2147483647 九九九九九九九九九九十 十 年 月 日 至 天 周 前 上 近 - / last past may of days years ago"
            .split(' ').collect::<Vec<_>>()), 0..60)
    ) {
        let periods = find_periods(&words.join(" "), TODAY);
        prop_assert!(periods.len() <= MAX_PERIODS);
        prop_assert!(periods.iter().flat_map(|period| period.dates(2023..=2024)).all(|(a, b)| a <= b));
    }
}
