//! Extracts a skill's description from its `SKILL.md`.

use serde::Deserialize;

/// The keys that claw reads. Any others are allowed.
#[derive(Deserialize)]
struct FrontMatter {
    #[serde(alias = "Description")]
    description: Option<String>,
}

/// Returns, as one line, the `description` of the front matter, or else the first paragraph that is not a heading.
pub(crate) fn description(text: &str) -> Result<String, String> {
    let lines: Vec<_> = text.lines().collect();
    let start = lines.iter().position(|line| !line.trim().is_empty()).unwrap_or(0);
    if lines.get(start).is_none_or(|line| line.trim() != "---") {
        return Ok(first_paragraph(&lines));
    }
    let is_end = |index: &usize| matches!(lines[*index].trim_end(), "---" | "...");
    let end = (start + 1..lines.len()).find(is_end);
    let end = end.ok_or("its front matter has no closing `---` line")?;

    // Empty lines replace the lines above the YAML, so that an error gives the line number in the file.
    let yaml = "\n".repeat(start + 1) + &lines[start + 1..end].join("\n") + "\n";
    let described =
        parse(&yaml).or_else(|error| parse(&allow_bare_values(&yaml)).map_err(|_| error))?;
    match described.map(|text| one_line(&text)) {
        Some(description) if !description.is_empty() => Ok(description),
        _ => Ok(first_paragraph(&lines[end + 1..])),
    }
}

fn parse(yaml: &str) -> Result<Option<String>, String> {
    match serde_saphyr::from_str::<Option<FrontMatter>>(yaml) {
        Ok(front_matter) => Ok(front_matter.and_then(|keys| keys.description)),
        Err(error) => {
            Err(format!("its front matter is not valid YAML: {}", error.without_snippet()))
        }
    }
}

/// Rewrites each unquoted value that would be invalid YAML as a folded block.
///
/// Many published skills have lines like `description: Use when: asked` or `argument-hint: [file] [line]`.
fn allow_bare_values(yaml: &str) -> String {
    let is_bare = |key: &str, value: &str| {
        let has_colon = value.contains(": ") || value.ends_with(':');
        let is_hint = value.starts_with('[') && !key.eq_ignore_ascii_case("description");
        is_hint || (value.starts_with(char::is_alphanumeric) && has_colon)
    };
    let rewrite = |line: &str| match line.split_once(": ") {
        Some((key, value))
            if key.starts_with(char::is_alphabetic) && is_bare(key, value.trim_start()) =>
        {
            format!("{key}: >-\n {}\n", value.trim_start())
        }
        _ => format!("{line}\n"),
    };
    yaml.lines().map(rewrite).collect()
}

fn first_paragraph(lines: &[&str]) -> String {
    let is_prose = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
    let paragraph = lines.iter().copied().skip_while(|line| !is_prose(line)).take_while(is_prose);
    one_line(&paragraph.collect::<Vec<_>>().join(" "))
}

pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_description_is_found_however_it_is_written() {
        for text in [
            "---\nname: x\ndescription: Ship it: safely\n---\nBody",
            "---\ndescription: Ship it:\n  safely\nname: x\n---\nBody",
            "---\ndescription: \"Ship it:\\tsafely\" # A comment.\nname: x\n---\nBody",
            "\n--- \t\n# A comment.\n'description' : 'Ship it: safely'\n---  \nBody",
            "---\ndescription: >-\n  Ship it:\n  safely\nname: x\n...\nBody",
            "---\ndescription: |\n  Ship it:\n\n  safely\nmetadata:\n  description: Other\n---",
            "---\n{name: 7, tags: [a, b], description: \"Ship it: safely\"}\n---\nBody",
            "---\nname: x\ndescription:\n---\n\n# Title\nShip it: safely",
            "---\nargument-hint: [file] [line]\ndescription: Ship it: safely\n---\nBody",
            "---\n---\nShip it: safely",
            "# Title\n\nShip it:\nsafely\n\nBody",
        ] {
            assert_eq!(description(text).as_deref(), Ok("Ship it: safely"), "{text}");
        }
    }

    #[test]
    fn what_could_be_misread_is_refused_with_the_cause() {
        for (text, cause) in [
            ("---\ndescription: Tea\nBody", "no closing"),
            ("---\nname: x\ndescription: \"Tea\n---\nBody", "not valid YAML"),
            ("---\nname: x\ndescription: [tea, coffee]\n---\nBody", "line 3"),
            ("---\ndescription: Tea\ndescription: Coffee\n---\nBody", "line 3"),
            ("---\ndescription：茶\n---\nBody", "line 2"),
        ] {
            let error = description(text).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_quoted_description_keeps_its_words(words in "[a-z茶:#'\"\\\\\n\\[{-][a-z茶:#'\"\\\\\n \\[{-]{0,30}x") {
            let text = format!("---\ndescription: {}\n---\nBody", serde_json::json!(words));
            prop_assert_eq!(description(&text), Ok(one_line(&words)));
        }

        #[test]
        fn any_text_gives_one_line_or_an_error(text in "(---\n|description: |[a茶:#'\"\n \\[>|&*]){0,20}") {
            crate::fuzz::skills(&text);
        }
    }
}
