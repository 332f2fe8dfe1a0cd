//! Files for tests.

/// A whole PNG file, of one black pixel. Bytes that are added after its end change nothing in it.
pub const PNG: &[u8] =
    b"\x89PNG\x0d\x0a\x1a\x0a\0\0\0\x0dIHDR\0\0\0\x01\0\0\0\x01\x08\0\0\0\0\x3a\x7e\x9bU\0\0\0\x0a\
    IDAT\x78\x9c\x63\x60\0\0\0\x02\0\x01H\xaf\xa4\x71\0\0\0\0IEND\xaeB\x60\x82";
