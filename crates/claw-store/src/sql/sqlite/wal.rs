//! Refuses a database file that has lost pages which its write-ahead log (WAL) cannot supply.
//!
//! SQLite takes an empty or missing file for a new database, and deletes the WAL beside it. That WAL may be the only
//! copy of the newest commits. A first start never looks like this, wherever it is killed: SQLite writes and syncs the
//! file's first page before it creates the WAL.
//!
//! The database file itself is never opened here, because closing it would release the locks that this process's
//! other connections hold on it. The WAL's format is at <https://sqlite.org/fileformat2.html#walformat>.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, BufReader, ErrorKind, Read},
    path::{Path, PathBuf},
};

use crate::{StoreError, sql::db::Result};

const HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;
/// The first word of a WAL, less its lowest bit, which gives the byte order of the checksums.
const MAGIC: u32 = 0x377f_0682;
const MIN_PAGE_BYTES: u32 = 512;
const MAX_PAGE_BYTES: u32 = 65_536;
/// SQLite never writes the page at this offset, which it keeps for its locks.
const LOCK_PAGE_OFFSET: u64 = 1 << 30;

/// What the valid frames of a WAL hold.
struct Wal {
    page_bytes: u64,
    /// The numbers of its pages, which count from 1.
    pages: BTreeSet<u64>,
    /// The smallest size of the database, in pages, that any of its commits records.
    database_pages: Option<u64>,
}

/// The running checksum of a WAL.
struct Checksum {
    is_big_endian: bool,
    sums: [u32; 2],
}

/// Fails if the WAL beside `database` has content, and `database` is missing, empty or cut short.
pub(super) fn check(database: &Path) -> Result<()> {
    let wal = wal_path(database);
    let fault = find_fault(database, &wal).map_err(|error| {
        StoreError::Unavailable(format!("cannot check {}: {error}", wal.display()))
    })?;
    let Some(fault) = fault else { return Ok(()) };
    Err(StoreError::Unreadable(format!(
        "the database file is {fault}, but {} holds recent writes, so both are left as they are. Put the whole database \
         file back. To restore a backup or to start afresh instead, first move the database file and its -wal and -shm \
         files to another folder",
        wal.display()
    )))
}

/// SQLite keeps the WAL beside the file that a symbolic link leads to.
fn wal_path(database: &Path) -> PathBuf {
    let mut path = fs::canonicalize(database).unwrap_or_else(|_| database.into()).into_os_string();
    path.push("-wal");
    path.into()
}

fn find_fault(database: &Path, wal: &Path) -> io::Result<Option<&'static str>> {
    // The WAL is read first. Another process may be moving its pages into the database, which only makes that longer.
    let Some(file) = if_found(File::open(wal))? else { return Ok(None) };
    if file.metadata()?.len() <= HEADER_BYTES as u64 {
        return Ok(None);
    }
    let wal = Wal::read(BufReader::new(file))?;
    let Some(metadata) = if_found(fs::metadata(database))? else { return Ok(Some("missing")) };
    let length = metadata.len();
    if length == 0 {
        return Ok(Some("empty"));
    }
    let is_short = length < MIN_PAGE_BYTES.into() || wal.is_some_and(|wal| !wal.completes(length));
    Ok(is_short.then_some("cut short"))
}

impl Wal {
    /// Reads up to the first frame that is torn or stale, as SQLite does. Returns `None` if the header is not valid.
    fn read(mut file: impl Read) -> io::Result<Option<Self>> {
        let mut header = [0; HEADER_BYTES];
        if !fill(&mut file, &mut header)? {
            return Ok(None);
        }
        let [magic, _version, page_bytes, _sequence, _salts @ .., first, second] =
            words::<8>(&header);
        let mut checksum = Checksum { is_big_endian: magic & 1 == 1, sums: [0, 0] };
        checksum.add(&header[..24]);
        let is_valid = magic & !1 == MAGIC
            && (MIN_PAGE_BYTES..=MAX_PAGE_BYTES).contains(&page_bytes)
            && checksum.sums == [first, second];
        if !is_valid {
            return Ok(None);
        }

        let mut wal =
            Self { page_bytes: page_bytes.into(), pages: BTreeSet::new(), database_pages: None };
        let mut frame = vec![0; FRAME_HEADER_BYTES + page_bytes as usize];
        while fill(&mut file, &mut frame)? {
            let [page, size_after_commit, _salts @ .., first, second] = words::<6>(&frame);
            // The sum starts from the header's salts, so a frame that is left over from an earlier WAL fails it too.
            checksum.add(&frame[..8]);
            checksum.add(&frame[FRAME_HEADER_BYTES..]);
            if checksum.sums != [first, second] {
                break;
            }
            wal.pages.insert(page.into());
            if size_after_commit > 0 {
                let size = u64::from(size_after_commit);
                wal.database_pages = Some(wal.database_pages.map_or(size, |least| least.min(size)));
            }
        }
        Ok(Some(wal))
    }

    /// Returns whether this WAL has every page that lies beyond the end of a database file of `length` bytes.
    fn completes(&self, length: u64) -> bool {
        let first_absent = length / self.page_bytes + 1;
        let lock_page = LOCK_PAGE_OFFSET / self.page_bytes + 1;
        let mut absent = first_absent..=self.database_pages.unwrap_or(0);
        absent.all(|page| page == lock_page || self.pages.contains(&page))
    }
}

impl Checksum {
    fn add(&mut self, bytes: &[u8]) {
        let read = if self.is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let [first, second] = &mut self.sums;
        for [left, right] in bytes.as_chunks::<4>().0.as_chunks::<2>().0 {
            *first = first.wrapping_add(read(*left)).wrapping_add(*second);
            *second = second.wrapping_add(read(*right)).wrapping_add(*first);
        }
    }
}

/// Returns the first `N` big-endian words of `bytes`.
fn words<const N: usize>(bytes: &[u8]) -> [u32; N] {
    let (chunks, _) = bytes.as_chunks();
    std::array::from_fn(|index| chunks.get(index).copied().map_or(0, u32::from_be_bytes))
}

/// Fills `buffer`, or returns false if the file ends first.
fn fill(file: &mut impl Read, buffer: &mut [u8]) -> io::Result<bool> {
    match file.read_exact(buffer) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
        result => result.map(|()| true),
    }
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}
