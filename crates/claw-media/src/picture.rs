//! Makes a picture into one that every provider takes.

use claw_protocol::transcript::Image;

use crate::{MediaError, format::describe};

/// Returns `bytes` as an image for a model, if they are in a format that models take.
///
/// The type is told from the bytes, since providers refuse an image whose declared type is wrong.
pub(crate) fn as_image(bytes: Vec<u8>) -> Result<Image, MediaError> {
    match infer::get(&bytes).map(|found| found.mime_type()) {
        Some(media_type @ ("image/png" | "image/jpeg" | "image/gif" | "image/webp")) => {
            Ok(Image { media_type, bytes: bytes.into() })
        }
        _ => Err(MediaError::unsupported(describe(&bytes))),
    }
}

/// Without a decoder, this can only check that the picture's base64 form fits the 5 MB that providers allow.
#[cfg(not(feature = "pictures"))]
pub(crate) fn scale(bytes: Vec<u8>) -> Result<Vec<u8>, MediaError> {
    const MAX_BYTES: usize = 3_750_000;
    if bytes.len() > MAX_BYTES {
        let detail = format!("this build scales no pictures, and shows at most {MAX_BYTES} bytes");
        return Err(MediaError::TooLarge { detail });
    }
    Ok(bytes)
}

#[cfg(feature = "pictures")]
pub(crate) use self::scaling::scale;

#[cfg(feature = "pictures")]
mod scaling {
    use std::io::Cursor;

    use image::{
        DynamicImage, ImageDecoder as _, ImageError, ImageFormat, ImageReader, RgbImage,
        codecs::jpeg::JpegEncoder, metadata::Orientation,
    };

    use crate::{MediaError, Reader, format::describe};

    /// The most pixels that a model is shown. A limit on the area keeps a long screenshot wider than one on the height would.
    const MAX_PIXELS: f64 = 2_000_000.0;
    /// The longest side that a model is shown.
    const MAX_SIDE: f64 = 4096.0;
    /// The most bytes of a decoded picture. A photo of 100 megapixels fits.
    const MAX_DECODED_BYTES: u64 = 320 << 20;
    const JPEG_QUALITY: u8 = 85;

    /// Returns a JPEG or a PNG of at most [`Reader::MAX_PICTURE_BYTES`]. One that needs no change is returned as it is.
    pub(crate) fn scale(bytes: Vec<u8>) -> Result<Vec<u8>, MediaError> {
        let format = image::guess_format(&bytes).ok().filter(ImageFormat::reading_enabled);
        let format = format.ok_or_else(|| MediaError::unsupported(describe(&bytes)))?;
        let (picture, orientation) = decode(&bytes, format)?;
        let width = f64::from(picture.width());
        let height = f64::from(picture.height());
        let mut factor = (MAX_PIXELS / (width * height)).sqrt().min(MAX_SIDE / width.max(height));

        // Some servers take neither GIF nor WebP, and most ignore a photo's orientation.
        let is_ready = matches!(format, ImageFormat::Png | ImageFormat::Jpeg)
            && orientation == Orientation::NoTransforms
            && factor >= 1.0;
        if is_ready && bytes.len() <= Reader::MAX_PICTURE_BYTES {
            return Ok(bytes);
        }
        loop {
            let scaled = |side: f64| (side * factor).max(1.0) as u32;
            let mut small = match factor < 1.0 {
                true => picture.thumbnail_exact(scaled(width), scaled(height)),
                false => picture.clone(),
            };
            small.apply_orientation(orientation);
            let mut jpeg = Vec::new();
            let mut encoder = JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY);
            encoder.encode_image(&on_white(small)).map_err(MediaError::damaged)?;
            if jpeg.len() <= Reader::MAX_PICTURE_BYTES {
                return Ok(jpeg);
            }
            // The size of a JPEG goes roughly with its area.
            let excess = jpeg.len() as f64 / Reader::MAX_PICTURE_BYTES as f64;
            factor = factor.min(1.0) * 0.95 / excess.sqrt();
        }
    }

    /// Returns the picture, or the first frame of an animation, and the way in which it is to be turned.
    fn decode(
        bytes: &[u8],
        format: ImageFormat,
    ) -> Result<(DynamicImage, Orientation), MediaError> {
        let failed = |error| match error {
            ImageError::Limits(_) => too_many_pixels(),
            error => MediaError::damaged(error),
        };
        let reader = ImageReader::with_format(Cursor::new(bytes), format);
        let mut decoder = reader.into_decoder().map_err(failed)?;
        if decoder.total_bytes() > MAX_DECODED_BYTES {
            return Err(too_many_pixels());
        }
        if decoder.total_bytes() == 0 {
            return Err(MediaError::damaged("it has no pixels"));
        }
        // Broken metadata is no reason to refuse the picture.
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        Ok((DynamicImage::from_decoder(decoder).map_err(failed)?, orientation))
    }

    /// JPEG has no transparency. Without this, black text on a clear ground would become black on black.
    fn on_white(picture: DynamicImage) -> RgbImage {
        if !picture.color().has_alpha() {
            return picture.into_rgb8();
        }
        let picture = picture.into_rgba8();
        RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
            let [red, green, blue, alpha] = picture.get_pixel(x, y).0.map(u16::from);
            [red, green, blue].map(|value| (255 - (255 - value) * alpha / 255) as u8).into()
        })
    }

    fn too_many_pixels() -> MediaError {
        let detail = format!("its pixels would take more than {MAX_DECODED_BYTES} bytes");
        MediaError::TooLarge { detail }
    }
}
