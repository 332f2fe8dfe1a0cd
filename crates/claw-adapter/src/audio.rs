//! Reads how long a recording is, which some platforms ask of a voice message.

use std::time::Duration;

/// Opus counts positions in samples of this rate, whatever the rate of the original sound.
const SAMPLES_PER_SECOND: u64 = 48_000;
/// The position of a page on which no packet ends.
const NO_POSITION: u64 = u64::MAX;

/// One page of an Ogg file. See <https://www.rfc-editor.org/rfc/rfc3533#section-6>.
struct Page<'a> {
    /// How many samples there are up to the last packet that ends on this page.
    position: u64,
    body: &'a [u8],
}

/// Returns how long an Ogg Opus file plays, or `None` if `bytes` are not one or hold no sound.
///
/// Only the headers of the pages are read. A file that was cut off counts up to its last whole page.
///
/// ```
/// assert_eq!(claw_adapter::opus_duration(b"ID3 is how an MP3 starts"), None);
/// ```
pub fn opus_duration(bytes: &[u8]) -> Option<Duration> {
    let (first, mut rest) = split_page(bytes)?;
    // See <https://www.rfc-editor.org/rfc/rfc7845#section-5.1>.
    let [_version, _channels, low, high] = *first.body.strip_prefix(b"OpusHead")?.first_chunk()?;
    let skipped = u16::from_le_bytes([low, high]);
    let mut end = 0;
    while let Some((page, after)) = split_page(rest) {
        if page.position != NO_POSITION {
            end = page.position;
        }
        rest = after;
    }
    let samples = end.checked_sub(skipped.into())?;
    let milliseconds = samples.checked_mul(1000)?.div_ceil(SAMPLES_PER_SECOND);
    (milliseconds > 0).then(|| Duration::from_millis(milliseconds))
}

/// Returns the page that `bytes` start with, and what follows it.
fn split_page(bytes: &[u8]) -> Option<(Page<'_>, &[u8])> {
    let (_version_and_flags, rest) = bytes.strip_prefix(b"OggS")?.split_at_checked(2)?;
    let (position, rest) = rest.split_first_chunk()?;
    let (_stream_number_and_checksum, rest) = rest.split_at_checked(12)?;
    let (&count, rest) = rest.split_first()?;
    let (lengths, rest) = rest.split_at_checked(count.into())?;
    let (body, rest) = rest.split_at_checked(lengths.iter().copied().map(usize::from).sum())?;
    Some((Page { position: u64::from_le_bytes(*position), body }, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(position: u64, body: &[u8]) -> Vec<u8> {
        let lengths = [1, body.len() as u8];
        [&b"OggS\0\0"[..], &position.to_le_bytes(), &[0; 12], &lengths, body].concat()
    }

    /// Returns a file that skips its first 312 samples, and has a page of sound at each of `positions`.
    fn file(positions: &[u64]) -> Vec<u8> {
        let mut file = [page(0, b"OpusHead\x01\x01\x38\x01"), page(0, b"OpusTags")].concat();
        file.extend(positions.iter().flat_map(|&position| page(position, b"OggS")));
        file
    }

    #[test]
    fn the_last_whole_page_with_a_position_gives_the_length() {
        let milliseconds = |bytes: &[u8]| opus_duration(bytes).map(|length| length.as_millis());
        let whole = file(&[48_312, 72_312]);
        assert_eq!(milliseconds(&whole), Some(1500));
        assert_eq!(milliseconds(&whole[..whole.len() - 1]), Some(1000));
        assert_eq!(milliseconds(&file(&[48_312, NO_POSITION])), Some(1000));
        for positions in [&[][..], &[312], &[NO_POSITION - 1]] {
            assert_eq!(milliseconds(&file(positions)), None, "{positions:?}");
        }
        assert_eq!(milliseconds(&[page(0, b"\x01vorbis....."), page(48_000, b"")].concat()), None);
    }

    #[test]
    fn a_damaged_file_has_a_length_or_none_and_never_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut readable = 0;
        for _ in 0..20_000 {
            let mut bytes = file(&[48_312, random.u64(..) >> random.u8(..64)]);
            for _ in 0..random.usize(..4) {
                let at = random.usize(..bytes.len());
                bytes[at] = random.u8(..);
            }
            bytes.truncate(random.usize(..2 * bytes.len()));
            crate::fuzz::ogg(&bytes);
            readable += usize::from(opus_duration(&bytes).is_some());
        }
        assert!(readable > 1000, "only {readable} files could be read");
    }
}
