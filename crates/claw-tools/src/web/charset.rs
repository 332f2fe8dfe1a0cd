//! From the bytes of a page to its text.

use std::borrow::Cow;

use encoding_rs::{Encoding, GB18030, UTF_8, WINDOWS_1252};

/// How far into a page its own declaration is looked for.
const PRESCAN_BYTES: usize = 4096;

/// Decodes by the byte-order mark, else the header, else the page's own declaration, else a guess.
pub(super) fn decode<'a>(body: &'a [u8], content_type: &str) -> Cow<'a, str> {
    let start =
        String::from_utf8_lossy(&body[..body.len().min(PRESCAN_BYTES)]).to_ascii_lowercase();
    let in_page = || {
        let tags = start.split('<').filter_map(|tag| tag.split('>').next());
        let declared = tags.into_iter().find_map(|tag| match tag {
            _ if tag.starts_with("meta") => labelled(tag, "charset"),
            _ if tag.starts_with("?xml") => labelled(tag, "encoding"),
            _ => None,
        });
        // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        declared.map(Encoding::output_encoding)
    };
    labelled(content_type, "charset").or_else(in_page).unwrap_or_else(|| guess(body)).decode(body).0
}

fn labelled(text: &str, key: &str) -> Option<&'static Encoding> {
    let value = text
        .split_once(key)?
        .1
        .trim_start()
        .strip_prefix('=')?
        .trim_start_matches([' ', '"', '\'']);
    Encoding::for_label(value.split([' ', '"', '\'', ';', '/']).next()?.as_bytes())
}

fn guess(body: &[u8]) -> &'static Encoding {
    // The download may have been cut inside a character, so an unfinished one at the end is no fault.
    let fits = |encoding: &&'static Encoding| {
        let mut decoder = encoding.new_decoder();
        let mut text =
            String::with_capacity(decoder.max_utf8_buffer_length(body.len()).unwrap_or(0));
        !decoder.decode_to_string(body, &mut text, false).2
    };
    [UTF_8, GB18030].into_iter().find(fits).unwrap_or(WINDOWS_1252)
}
