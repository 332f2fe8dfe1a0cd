//! The encryption of media: AES-128 in ECB mode with PKCS#7 padding, under one key for each file.

use aws_lc_rs::cipher::{
    AES_128, DecryptionContext, PaddedBlockDecryptingKey, PaddedBlockEncryptingKey,
    UnboundCipherKey,
};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_adapter::Failure;

/// The size of a key, and the most bytes that padding adds.
pub(crate) const BLOCK: usize = 16;

pub(crate) type Key = [u8; BLOCK];

pub(crate) fn random<const N: usize>() -> Result<[u8; N], Failure> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes)
        .map_err(|_| Failure::refused("the system gives no random numbers"))?;
    Ok(bytes)
}

pub(crate) fn key_from_hex(text: &str) -> Option<Key> {
    let is_key = text.len() == 2 * BLOCK && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    u128::from_str_radix(text, 16).ok().filter(|_| is_key).map(u128::to_be_bytes)
}

/// Reads the Base64 of either the key's bytes or its hexadecimal text. WeChat writes both.
pub(crate) fn key_from_base64(text: &str) -> Option<Key> {
    let bytes = BASE64_STANDARD.decode(text).ok()?;
    Key::try_from(&bytes[..]).ok().or_else(|| key_from_hex(str::from_utf8(&bytes).ok()?))
}

pub(crate) fn encrypt(mut bytes: Vec<u8>, key: &Key) -> Option<Vec<u8>> {
    let key =
        PaddedBlockEncryptingKey::ecb_pkcs7(UnboundCipherKey::new(&AES_128, key).ok()?).ok()?;
    key.encrypt(&mut bytes).ok()?;
    Some(bytes)
}

pub(crate) fn decrypt(mut bytes: Vec<u8>, key: &Key) -> Option<Vec<u8>> {
    let key =
        PaddedBlockDecryptingKey::ecb_pkcs7(UnboundCipherKey::new(&AES_128, key).ok()?).ok()?;
    let length = key.decrypt(&mut bytes, DecryptionContext::None).ok()?.len();
    bytes.truncate(length);
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use claw_adapter::hex;

    use super::*;

    #[test]
    fn the_cipher_is_that_of_the_standard_and_a_cut_file_is_refused() {
        // FIPS 197, appendix C.1.
        let key = key_from_hex("000102030405060708090a0b0c0d0e0f").unwrap();
        let plain = key_from_hex("00112233445566778899aabbccddeeff").unwrap();
        let encrypted = encrypt(plain.into(), &key).unwrap();
        assert_eq!(hex(&encrypted[..BLOCK]), "69c4e0d86a7b0430d8cdb78070b4c55a");
        assert_eq!(decrypt(encrypted.clone(), &key).unwrap(), plain);
        assert!((0..2 * BLOCK).all(|cut| decrypt(encrypted[..cut].into(), &key).is_none()));

        for written in [BASE64_STANDARD.encode(key), BASE64_STANDARD.encode(hex(&key))] {
            assert_eq!(key_from_base64(&written), Some(key));
        }
        assert_eq!(key_from_base64("c2hvcnQ="), None);
    }
}
