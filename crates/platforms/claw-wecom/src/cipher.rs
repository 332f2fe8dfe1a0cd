//! Decrypting attachments. WeCom uses AES-256-CBC, takes the IV from the start of the key, and pads to 32 bytes rather
//! than 16.

use aws_lc_rs::{
    cipher::{AES_256, DecryptingKey, DecryptionContext, UnboundCipherKey},
    iv::FixedLength,
};
use base64::{
    Engine as _, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};

/// The most bytes that padding adds.
pub(crate) const BLOCK: u8 = 32;
/// A Base64 decoder that is as lenient as the official SDK's.
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

/// Decrypts `bytes` with a Base64 `key`. Returns `None` if the key or the padding is not valid.
pub(crate) fn decrypt(mut bytes: Vec<u8>, key: &str) -> Option<Vec<u8>> {
    let key = BASE64.decode(key.trim_end_matches('=')).ok()?;
    let iv = DecryptionContext::Iv128(FixedLength::from(key.first_chunk::<16>()?));
    let key = UnboundCipherKey::new(&AES_256, &key).ok()?;
    DecryptingKey::cbc(key).ok()?.decrypt(&mut bytes, iv).ok()?;
    let pad = *bytes.last().filter(|pad| (1..=BLOCK).contains(pad))?;
    let length = bytes.len().checked_sub(pad.into())?;
    let is_padded = bytes.drain(length..).all(|byte| byte == pad);
    is_padded.then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_the_official_sdk_decrypts_is_decrypted() {
        let key = BASE64.encode((0..32).collect::<Vec<u8>>());
        let halves = [0x33b469e9d6a3ef1cfe3ce0a19a199c05_u128, 0x38d086d00d2ae59ae7d51050d0bed624];
        let bytes = halves.map(u128::to_be_bytes).concat();
        for key in [&key, &format!("{key}=")] {
            assert_eq!(decrypt(bytes.clone(), key).unwrap(), b"hello media");
        }
        assert_eq!(decrypt(bytes.clone(), &"A".repeat(43)), None);
        assert!((0..32).all(|cut| decrypt(bytes[..cut].into(), &key).is_none()));
    }
}
