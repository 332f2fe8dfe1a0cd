//! Properties of the reader of Ogg files that hold for any file. Tests and `cargo xtask fuzz` supply the files.

use crate::opus_duration;

/// Any file can be read. Only an Ogg file has a length, and that is never zero.
pub fn ogg(input: &[u8]) {
    let length = opus_duration(input);
    assert!(length.is_none_or(|length| !length.is_zero()), "{input:?}");
    assert!(length.is_none() || input.starts_with(b"OggS"), "{input:?}");
}
