//! Finds the character encoding of a page, and decodes it.

use std::borrow::Cow;

use encoding_rs::{Encoding, GB18030, UTF_8, WINDOWS_1252};

/// How far into a page its own declaration is looked for.
const PRESCAN_BYTES: usize = 4096;

/// Decodes `body`. The encoding comes from the first of these that names one: a byte-order mark, the `Content-Type`
/// header, the page's own declaration, and a guess.
pub(super) fn decode<'a>(body: &'a [u8], content_type: &str) -> Cow<'a, str> {
    let encoding = named_after(content_type, "charset")
        .or_else(|| declared_in_page(body))
        .unwrap_or_else(|| guess(body));
    // `decode` itself gives a byte-order mark priority.
    let (text, _, _) = encoding.decode(body);
    text
}

/// Returns the encoding that a `meta` tag or an XML declaration names.
fn declared_in_page(body: &[u8]) -> Option<&'static Encoding> {
    let start =
        String::from_utf8_lossy(&body[..body.len().min(PRESCAN_BYTES)]).to_ascii_lowercase();
    let mut tags = start.split('<').filter_map(|tag| tag.split('>').next());
    let declared = tags.find_map(|tag| match tag {
        _ if tag.starts_with("meta") => named_after(tag, "charset"),
        _ if tag.starts_with("?xml") => named_after(tag, "encoding"),
        _ => None,
    });
    // A page whose declaration could be read as ASCII is not in UTF-16, whatever it says.
    declared.map(Encoding::output_encoding)
}

/// Returns the encoding that `text` names after `key=`.
fn named_after(text: &str, key: &str) -> Option<&'static Encoding> {
    let (_, after_key) = text.split_once(key)?;
    let value = after_key.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
    let label = value.split([' ', '"', '\'', ';', '/']).next()?;
    Encoding::for_label(label.as_bytes())
}

/// Returns UTF-8 or GB18030 if `body` is valid in it, and otherwise Windows-1252, in which any bytes are valid.
fn guess(body: &[u8]) -> &'static Encoding {
    // The download may have been cut inside a character, so an unfinished one at the end is not an error.
    let fits = |encoding: &&'static Encoding| {
        let mut decoder = encoding.new_decoder();
        let mut text =
            String::with_capacity(decoder.max_utf8_buffer_length(body.len()).unwrap_or(0));
        let (_, _, has_errors) = decoder.decode_to_string(body, &mut text, false);
        !has_errors
    };
    [UTF_8, GB18030].into_iter().find(fits).unwrap_or(WINDOWS_1252)
}
