//! Splits text into the terms that are indexed: stems of words, and single characters and pairs where a script has
//! no spaces. There is no dictionary, so new names are found like any other word.

use std::{collections::HashMap, sync::LazyLock};

use rust_stemmers::{Algorithm, Stemmer};
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;
use unicode_normalization::char::decompose_compatible;

const STOP_WORDS: &str = "a about after again all also am an and any are as at be because been before being both \
    but by can could d did didn do does doesn doing don during each for from had has have having he her here hers \
    herself him himself his how i if in into is isn it its itself just ll m me more most my myself no nor not of on \
    once only or other our ours re s same she should so some such t than that the their theirs them themselves then \
    there these they this those through to too until us ve very was wasn we were what when where which while who \
    whom whose why will with would you your yours yourself";

/// These count only as part of a pair.
pub(super) const STOP_CHARACTERS: &str = "的了吗呢啊吧呀哦嗯是在我你他她它们这那和与也都就什么哪";

/// Irregular forms, each group led by its base form. People ask "what did she buy" about "I bought", and a stemmer
/// knows only endings.
const IRREGULAR: &str = "begin began begun,break broke broken,bring brought,build built,buy bought,catch caught,\
    child children,choose chose chosen,come came,draw drew drawn,drink drank drunk,drive drove driven,eat ate eaten,\
    feel felt,find found,fly flew flown,forget forgot forgotten,get got gotten,give gave given,go went gone goes,\
    grow grew grown,hear heard,keep kept,know knew known,lose lost,make made,meet met,pay paid,ride rode ridden,\
    run ran,say said,see saw seen,sell sold,send sent,sing sang sung,sleep slept,speak spoke spoken,spend spent,\
    swim swam swum,take took taken,teach taught,tell told,think thought,wear wore worn,win won,write wrote written";

/// The base form of each irregular word, and `None` for each stop word.
static EXCEPTIONS: LazyLock<HashMap<&str, Option<&str>>> = LazyLock::new(|| {
    let forms = IRREGULAR.split(',').filter_map(|entry| entry.split_once(' '));
    let forms =
        forms.flat_map(|(base, forms)| forms.split(' ').map(move |form| (form, Some(base))));
    STOP_WORDS.split(' ').map(|word| (word, None)).chain(forms).collect()
});

/// A term is kept as its hash. Indexes are stored, so a change to how text is split needs a new version of their blocks.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub(super) struct Term {
    pub(super) hash: u32,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub(super) enum Kind {
    Word,
    Character,
    Pair,
}

/// Stems each word once, however many texts it is given.
#[derive(Default)]
pub(super) struct Splitter {
    stems: HashMap<String, Option<u32>>,
}

impl Splitter {
    pub(super) fn split(&mut self, text: &str) -> Vec<Term> {
        let mut terms = Vec::new();
        let mut word = String::new();
        let mut previous = None;
        for c in text.chars() {
            if is_unspaced(c) {
                self.end_word(&mut word, &mut terms);
                if !STOP_CHARACTERS.contains(c) {
                    terms.push(Term { hash: hash_pair(' ', c), kind: Kind::Character });
                }
                if let Some(previous) = previous.replace(c) {
                    terms.push(Term { hash: hash_pair(previous, c), kind: Kind::Pair });
                }
                continue;
            }
            previous = None;
            // Full-width letters become plain ones, and accents come apart from their letters.
            decompose_compatible(c, |c| match c {
                '\u{300}'..='\u{36F}' => {}
                _ if c.is_alphanumeric() => word.extend(c.to_lowercase()),
                _ => self.end_word(&mut word, &mut terms),
            });
        }
        self.end_word(&mut word, &mut terms);
        terms
    }

    fn end_word(&mut self, word: &mut String, terms: &mut Vec<Term>) {
        if word.is_empty() {
            return;
        }
        let stem = self.stems.get(word).copied().unwrap_or_else(|| {
            let base = EXCEPTIONS.get(word.as_str()).copied().unwrap_or(Some(word));
            let stem =
                base.map(|base| hash(&Stemmer::create(Algorithm::English).stem(base)) as u32);
            self.stems.insert(word.clone(), stem);
            stem
        });
        terms.extend(stem.map(|hash| Term { hash, kind: Kind::Word }));
        word.clear();
    }
}

/// Returns a hash that is the same in every build and on every machine.
pub(super) fn hash(text: &str) -> u64 {
    SipHasher13::new().hash(text.as_bytes())
}

fn hash_pair(first: char, second: char) -> u32 {
    let both = u64::from(first) << 32 | u64::from(second);
    SipHasher13::new().hash(&both.to_le_bytes()) as u32
}

/// Returns whether `c` is of a script that is indexed by characters: Thai, Lao, kana and Han, which have no spaces, and
/// Hangul, whose words have particles attached.
fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{E01}'..='\u{EFF}' | '\u{3005}'..='\u{3007}' | '\u{3041}'..='\u{30FA}' | '\u{30FC}'
        | '\u{3400}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7A3}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{323AF}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<Term> {
        Splitter::default().split(text)
    }

    #[test]
    fn spellings_of_one_word_are_one_term() {
        for (one, other) in [
            ("She was painting", "paints"),
            ("I bought it", "buying"),
            ("ＲＵＳＴ１２", "rust12"),
            ("Café", "cafe\u{301}"),
            ("\"tea\" OR (milk*) -sugar", "tea milk sugar"),
        ] {
            assert!(!split(one).is_empty());
            assert_eq!(split(one), split(other), "{one}");
        }
    }

    #[test]
    fn chinese_is_found_inside_a_sentence_and_no_pair_spans_a_comma() {
        let sentence = split("下周用iPad申请调休，好吗");
        assert!(split("调休 ipad").iter().all(|term| sentence.contains(term)));
        assert!(!split("休好").iter().all(|term| sentence.contains(term)));
    }
}
