use std::io::Cursor;

use claw_media::{MediaError, Reader};
use office_oxide::{DocumentFormat, create::create_from_markdown_to_writer};
use proptest::{prelude::*, test_runner::RngSeed};

const WORDS: &str = "姓名,部门\n王小梅,研发部";

async fn read(name: &str, bytes: impl Into<Vec<u8>>) -> Result<String, MediaError> {
    Reader::new().document(name, bytes.into()).await
}

fn office(markdown: &str, format: DocumentFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    create_from_markdown_to_writer(markdown, format, &mut file).unwrap();
    file.into_inner()
}

/// Returns a PDF with one page for each stream of drawing commands.
fn pdf(pages: &[&str]) -> Vec<u8> {
    let stream = |keys: &str, data: &str| {
        format!("<< {keys} /Length {} >>\nstream\n{data}\nendstream", data.len())
    };
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 5 + 2 * page)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
        stream(
            "/Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceGray /BitsPerComponent 8",
            "x",
        ),
    ];
    for commands in pages {
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {} 0 R \
             /Resources << /Font << /F 3 0 R >> /XObject << /I 4 0 R >> >> >>",
            objects.len() + 2
        ));
        objects.push(stream("", commands));
    }
    let mut file = "%PDF-1.4\n".to_owned();
    let size = objects.len() + 1;
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let start = file.len();
    format!("{file}{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF")
        .into()
}

const TEXT_PAGE: &str = "BT /F 12 Tf 72 400 Td (Feed the walrus.) Tj ET";
const SCANNED_PAGE: &str = "q 612 0 0 792 0 0 cm /I Do Q";

#[tokio::test]
async fn text_reads_the_same_however_it_was_saved() {
    let windows = WORDS.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    for bytes in [
        WORDS.as_bytes().to_vec(),
        marked.as_bytes().to_vec(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        encoding_rs::GBK.encode(&windows).0.into_owned(),
        WORDS.replace('\n', "\r").into_bytes(),
    ] {
        assert_eq!(read("staff.csv", bytes).await.unwrap(), WORDS);
    }
    assert_eq!(read("", *b"caf\xe9 au lait").await.unwrap(), "café au lait");
    assert_eq!(read("", *b"BM and MZ start no binary").await.unwrap(), "BM and MZ start no binary");
}

#[tokio::test]
async fn a_page_becomes_markdown_even_under_the_name_of_a_spreadsheet() {
    let page = "<html><h1>Staff</h1><table><tr><td>Mei<td>31</table><a href=/x>more</a>";
    for name in ["a.HTML", "export.xls", ""] {
        assert_eq!(read(name, page).await.unwrap(), "# Staff\n\n| Mei | 31\n\nmore");
    }
    assert_eq!(read("template.txt", page).await.unwrap(), page);
}

#[tokio::test]
async fn office_files_keep_their_headings_tables_and_slide_numbers() {
    let markdown = "# Staff\n\n| Name | Age |\n|---|---|\n| 王小梅 | 31 |\n";
    for (name, format) in [
        ("a.docx", DocumentFormat::Docx),
        ("saved-wrongly.doc", DocumentFormat::Docx),
        ("a.xlsx", DocumentFormat::Xlsx),
        ("a.pptx", DocumentFormat::Pptx),
    ] {
        let text = read(name, office(markdown, format)).await.unwrap();
        assert!(text.contains("# Staff") && text.contains("| 王小梅 | 31 |"), "{name}: {text}");
        assert_eq!(text.starts_with("[slide 1]\n"), format == DocumentFormat::Pptx);
    }
}

#[tokio::test]
async fn a_pdf_has_page_numbers_and_says_which_pages_are_pictures() {
    assert_eq!(
        read("no-extension", pdf(&[TEXT_PAGE, SCANNED_PAGE])).await.unwrap(),
        "[page 1]\nFeed the walrus.\n\n[page 2]\n[This page is a picture, and holds no text.]"
    );
}

#[tokio::test]
async fn each_refusal_names_its_cause() {
    let mut encrypted = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".to_vec();
    encrypted.resize(640, 0);
    encrypted.extend("EncryptedPackage\0".encode_utf16().flat_map(u16::to_le_bytes));
    let mut cut_short = office("words", DocumentFormat::Docx);
    cut_short.truncate(100);
    for (name, bytes, cause) in [
        ("a.pdf", pdf(&[SCANNED_PAGE]), "scanned"),
        ("a.xlsx", encrypted, "password"),
        ("a.pdf", b"%PDF-1.4 and no more".to_vec(), "damaged"),
        ("a.docx", cut_short, "damaged"),
        ("a.gz", b"\x1f\x8b\x08\0\0".to_vec(), "the type gz"),
        ("a.doc", br"{\rtf1 words}".to_vec(), "RTF"),
        ("a.docx", vec![0; 100], "unknown format"),
        ("a.txt", vec![b'a'; Reader::MAX_FILE_BYTES + 1], "too large"),
    ] {
        let error = read(name, bytes).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{name}: {error}");
    }
}

#[tokio::test]
async fn a_text_past_the_limit_is_cut_and_says_so() {
    let text = read("a.txt", vec![b'a'; Reader::MAX_TEXT_BYTES + 1]).await.unwrap();
    assert!(text.ends_with("a\n[The text is cut here, after 8388608 bytes.]"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_corrupted_file_gives_text_or_a_reason(is_pdf: bool, changes: Vec<(prop::sample::Index, u8)>) {
        let mut bytes = if is_pdf { pdf(&[TEXT_PAGE]) } else { office("words", DocumentFormat::Docx) };
        for (index, value) in changes.into_iter().take(4) {
            *index.get_mut(&mut bytes) = value;
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let result = runtime.block_on(read("a.docx", bytes));
        prop_assert!(!matches!(result, Err(MediaError::Timeout | MediaError::Process(_))));
    }
}
