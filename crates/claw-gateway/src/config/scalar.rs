//! Gives a scalar the type that the schema asks for.

use serde_json::{Number, Value};

use super::{shape::Shape, tree::FULL_WIDTH_COLON};

/// Reads `text` as the first of `forms` that takes it. An error never quotes the text, which may be a secret.
pub(super) fn read(text: &str, quoted: bool, forms: &[Shape<'_>]) -> Result<Value, String> {
    let mut out_of_bounds = None;
    for &form in forms {
        let Some(value) = convert(text, quoted, form) else { continue };
        if form.choices().is_empty() || form.choices().contains(&value) {
            match check_bounds(&value, form) {
                Ok(()) => return Ok(value),
                Err(message) => out_of_bounds = Some(message),
            }
        }
    }
    Err(out_of_bounds.unwrap_or_else(|| {
        // A section whose only key has such a colon reads as one text.
        if text.contains('：') && forms.iter().any(|form| form.is("object")) {
            return FULL_WIDTH_COLON.to_owned();
        }
        let choices = forms.iter().flat_map(|form| form.choices()).filter_map(Value::as_str);
        format!("must be {}{}", expected(forms), did_you_mean(text, choices))
    }))
}

/// Says in words what `forms` take.
pub(super) fn expected(forms: &[Shape<'_>]) -> String {
    let mut words = Vec::new();
    for form in forms {
        let choices = form.choices().iter().filter(|choice| !choice.is_null());
        words.extend(choices.map(|choice| format!("`{}`", choice.to_string().trim_matches('"'))));
        let types = form.types().filter(|&name| name != "null" && form.choices().is_empty());
        words.extend(types.map(|name| {
            String::from(match name {
                "array" => "a list, such as [a, b]",
                "boolean" => "true or false",
                "integer" => "a whole number",
                "number" => "a number",
                "object" => "a section of `key: value` lines",
                _ => "text",
            })
        }));
    }
    words.join(" or ")
}

/// Returns a suggestion to append to a message, or nothing if no candidate is close to `word`.
pub(super) fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let word: String = word.chars().take(64).collect();
    let word = word.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(&word, &name.to_lowercase()), name))
        .filter(|&(distance, name)| {
            // This suggests `max_age_s` for `max_age`, and `access_token` for `token`.
            let is_part = word.len() > 3 && (name.starts_with(&word) || name.ends_with(&word));
            is_part || distance <= (name.chars().count() / 3).max(1)
        })
        .min()
        .map(|(_, name)| format!("; did you mean `{name}`?"))
        .unwrap_or_default()
}

fn convert(text: &str, quoted: bool, form: Shape<'_>) -> Option<Value> {
    if form.is("string") {
        let mut choices = form.choices().iter().filter_map(Value::as_str);
        return Some(choices.find(|c| c.eq_ignore_ascii_case(text)).unwrap_or(text).into());
    }
    if form.types().next().is_none() {
        return Some(if quoted { text.into() } else { guess(text) });
    }
    let text = text.trim().to_ascii_lowercase();
    let digits = text.replace('_', "");
    let integer = || digits.strip_suffix(".0").unwrap_or(&digits).parse::<i128>().ok();
    form.types().find_map(|name| match (name, text.as_str()) {
        ("boolean", "true" | "yes" | "on") => Some(true.into()),
        ("boolean", "false" | "no" | "off") => Some(false.into()),
        ("integer", _) => integer().and_then(Number::from_i128).map(Value::Number),
        ("number", _) => digits.parse().ok().and_then(Number::from_f64).map(Value::Number),
        _ => None,
    })
}

/// Types a bare scalar in a free-form section as JSON would, so `007` and `no` stay text.
fn guess(text: &str) -> Value {
    match text {
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => match text.parse::<Number>() {
            // This integer is too long to stay exact as a number.
            Ok(number) if number.is_f64() && !text.contains(['.', 'e', 'E']) => text.into(),
            Ok(number) => number.into(),
            Err(_) => text.into(),
        },
    }
}

fn check_bounds(value: &Value, form: Shape<'_>) -> Result<(), String> {
    let bound = |keyword| form.keyword(keyword).as_f64();
    let (size, min, max, unit) = match value {
        // Text that may also be an integer is an id. `[1，2]` would be one id, which never matches.
        Value::String(id) if form.is("integer") && id.contains(cannot_be_in_id) => {
            return Err(
                "must be one id, without spaces, commas, curly quotes or wide digits".to_owned()
            );
        }
        Value::String(text) => {
            (text.chars().count() as f64, bound("minLength"), bound("maxLength"), " characters")
        }
        Value::Number(number) => {
            // schemars states the limit of the smaller integer types only.
            let widest = match form.keyword("format").as_str() {
                Some("uint32") => Some(u32::MAX.into()),
                Some("int32") => Some(i32::MAX.into()),
                _ => None,
            };
            (number.as_f64().unwrap_or_default(), bound("minimum"), bound("maximum").or(widest), "")
        }
        _ => return Ok(()),
    };
    match (min, max) {
        (Some(min), _) if size < min && value == "" => Err("must not be empty".to_owned()),
        (Some(min), _) if size < min => Err(format!("must be at least {min}{unit}")),
        (_, Some(max)) if size > max => Err(format!("must be at most {max}{unit}")),
        _ => Ok(()),
    }
}

fn cannot_be_in_id(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | '，' | '、' | '；' | '０'..='９' | '“' | '”')
}
