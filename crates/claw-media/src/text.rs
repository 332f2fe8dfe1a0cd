//! Turns the bytes of a text file into text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

/// Decodes text in any common encoding, such as UTF-8, GBK, Big5, or UTF-16 with a byte-order mark.
///
/// The bytes may end in the middle of a character. What cannot be decoded becomes `U+FFFD`.
///
/// ```
/// assert_eq!(claw_media::decode_text(b"\xb5\xf7\xd0\xdd\xcd\xa8\xd6\xaa"), "调休通知");
/// ```
pub fn decode_text(bytes: &[u8]) -> String {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, false);
    // A short text can be valid in several encodings, and this hint then chooses GBK.
    let encoding = detector.guess(Some(b"cn"), Utf8Detection::Allow);
    let (text, _, _) = encoding.decode(bytes);
    text.into_owned()
}
