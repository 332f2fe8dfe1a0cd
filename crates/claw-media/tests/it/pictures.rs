use std::io::Cursor;

use claw_media::{Content, MediaError, Reader};
use image::{
    DynamicImage, GenericImageView as _, GrayImage, ImageEncoder as _, ImageFormat, RgbImage,
    RgbaImage, codecs::jpeg::JpegEncoder,
};

fn encoded(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    picture.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

/// Returns what a model would see.
async fn shown(bytes: Vec<u8>) -> DynamicImage {
    assert_eq!(Content::of(&bytes), Content::Picture);
    let image = Reader::new().picture(bytes).await.unwrap();
    assert!(image.bytes.len() <= Reader::MAX_PICTURE_BYTES);
    let format = ImageFormat::from_mime_type(image.media_type).unwrap();
    assert!(matches!(format, ImageFormat::Png | ImageFormat::Jpeg));
    image::load_from_memory_with_format(&image.bytes, format).unwrap()
}

#[tokio::test]
async fn a_small_picture_is_left_as_it_is() {
    let png = encoded(RgbImage::new(30, 20), ImageFormat::Png);
    assert_eq!(*Reader::new().picture(png.clone()).await.unwrap().bytes, *png);
}

#[tokio::test]
async fn a_long_picture_is_scaled_and_keeps_its_shape() {
    let picture = shown(encoded(GrayImage::new(20, 8192), ImageFormat::Png)).await;
    assert_eq!(picture.dimensions(), (10, 4096));
}

#[tokio::test]
async fn a_heavy_file_is_made_light() {
    let mut padded = encoded(RgbImage::new(30, 20), ImageFormat::Png);
    padded.resize(3 << 20, 0);
    assert_eq!(shown(padded).await.dimensions(), (30, 20));
}

#[tokio::test]
async fn other_formats_are_converted_and_a_clear_ground_becomes_white() {
    for format in [ImageFormat::WebP, ImageFormat::Gif, ImageFormat::Bmp] {
        let picture = shown(encoded(RgbaImage::new(8, 8), format)).await;
        assert_eq!(picture.get_pixel(0, 0).0, [255; 4], "{format:?}");
    }
}

#[tokio::test]
async fn a_photo_that_was_taken_sideways_is_turned() {
    // One tag, Orientation, with the value 6.
    let exif = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let mut jpeg = Vec::new();
    let mut encoder = JpegEncoder::new(&mut jpeg);
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    encoder.encode_image(&RgbImage::new(32, 16)).unwrap();
    assert_eq!(shown(jpeg).await.dimensions(), (16, 32));
}

#[tokio::test]
async fn a_picture_that_cannot_be_shown_is_refused_with_the_cause() {
    let reader = Reader::new();
    let mut cut_short = encoded(RgbImage::new(30, 20), ImageFormat::Png);
    cut_short.truncate(45);
    assert!(matches!(reader.picture(cut_short).await, Err(MediaError::Damaged { .. })));

    // A GIF's header alone claims its size.
    let mut vast = encoded(RgbaImage::new(1, 1), ImageFormat::Gif);
    vast[6..10].fill(0xff);
    assert!(matches!(reader.picture(vast).await, Err(MediaError::TooLarge { .. })));

    let heic = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic".to_vec();
    assert!(reader.picture(heic).await.unwrap_err().to_string().contains("heif"));
}
