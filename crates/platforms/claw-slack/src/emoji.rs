//! Converting between emoji and the names that Slack uses for them in reactions.

use claw_protocol::Emoji;

/// The `emojis` crate holds GitHub's names. These are the Slack names that it lacks or gives to another emoji.
const ALIASES: &[(&str, &str)] = &[
    ("thinking_face", "🤔"),
    ("robot_face", "🤖"),
    ("hugging_face", "🤗"),
    ("face_with_rolling_eyes", "🙄"),
    ("rolling_on_the_floor_laughing", "🤣"),
    ("star-struck", "🤩"),
    ("face_palm", "🤦"),
    ("face_with_monocle", "🧐"),
    ("face_with_raised_eyebrow", "🤨"),
    ("face_with_hand_over_mouth", "🤭"),
    ("smiling_face_with_3_hearts", "🥰"),
    ("white_frowning_face", "☹️"),
    ("the_horns", "🤘"),
    ("raised_hand_with_fingers_splayed", "🖐️"),
    ("large_green_circle", "🟢"),
    ("large_yellow_circle", "🟡"),
    ("large_orange_circle", "🟠"),
    ("large_purple_circle", "🟣"),
    ("large_brown_circle", "🟤"),
    ("large_red_square", "🟥"),
    ("large_green_square", "🟩"),
    ("large_yellow_square", "🟨"),
    ("large_blue_square", "🟦"),
    ("octagonal_sign", "🛑"),
    ("double_vertical_bar", "⏸️"),
    ("black_square_for_stop", "⏹️"),
    ("first_place_medal", "🥇"),
    ("second_place_medal", "🥈"),
    ("third_place_medal", "🥉"),
    ("unicorn_face", "🦄"),
    ("fox_face", "🦊"),
    ("lion_face", "🦁"),
    ("spock-hand", "🖖"),
];

/// Returns the emoji called `name`, without its skin tone. A workspace's custom emoji is returned as `:name:`.
pub(crate) fn from_name(name: &str) -> Emoji {
    let name = name.split("::").next().unwrap_or(name);
    let alias = ALIASES.iter().find(|(alias, _)| *alias == name).map(|(_, emoji)| *emoji);
    match alias.or_else(|| Some(emojis::get_by_shortcode(name)?.as_str())) {
        Some(emoji) => Emoji::from(emoji),
        None => Emoji::from(format!(":{name}:").as_str()),
    }
}

/// Returns Slack's name for `emoji`, which may itself be a name, with or without colons.
pub(crate) fn name(emoji: &Emoji) -> Option<&str> {
    if let Some((alias, _)) = ALIASES.iter().find(|(_, known)| Emoji::from(*known) == *emoji) {
        return Some(alias);
    }
    let word = emoji.as_str().trim_matches(':');
    let is_name = !word.is_empty()
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_+-'".contains(&byte));
    if is_name { Some(word) } else { emojis::get(&emoji.base().collect::<String>())?.shortcode() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_emoji_map_both_ways() {
        let common = [
            ("white_check_mark", "✅"),
            ("x", "❌"),
            ("repeat", "🔁"),
            ("heavy_check_mark", "✔️"),
            ("+1", "👍🏽"),
            ("one", "1️⃣"),
            ("party-parrot", ":party-parrot:"),
        ];
        for &(word, emoji) in common.iter().chain(ALIASES) {
            assert_eq!((from_name(word), name(&emoji.into())), (emoji.into(), Some(word)));
        }
        assert_eq!(from_name("thumbsup::skin-tone-3"), "👍".into());
        assert_eq!(name(&"好".into()), None);
    }
}
