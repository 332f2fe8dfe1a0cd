//! Finds the character encoding of a page, and decodes it.

use encoding_rs::Encoding;

/// How far into a page its own declaration is looked for.
const PRESCAN_BYTES: usize = 4096;

/// Decodes `body`. The encoding comes from the first of these that names one: a byte-order mark, the `Content-Type`
/// header, the page's own declaration, and a guess.
pub(super) fn decode(body: &[u8], content_type: &str) -> String {
    match named_after(content_type, "charset").or_else(|| declared_in_page(body)) {
        // `decode` itself gives a byte-order mark priority.
        Some(encoding) => encoding.decode(body).0.into_owned(),
        None => claw_media::decode_text(body),
    }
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
