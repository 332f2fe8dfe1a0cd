//! Packs the release binary for this system: as an archive, and as a Python wheel.

use std::{
    env,
    fs::{self, File},
    io::Write as _,
    path::Path,
    process::Command,
};

use anyhow::{Context as _, Result, bail, ensure};
use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use flate2::{Compression, write::GzEncoder};
use sha2::{Digest as _, Sha256};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{
    cargo::{Cargo, stdout},
    files,
};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];
/// What goes into the archive beside the binary: these files, and all in these folders.
const SHIPPED: [&str; 7] =
    ["LICENSE-APACHE", "LICENSE-MIT", "README.md", "README.zh-CN.md", "deploy", "docs", "examples"];
/// The files that glibc consists of.
const GLIBC: [&str; 6] =
    ["ld-linux", "libc.so", "libdl.so", "libm.so", "libpthread.so", "librt.so"];

/// One file in an archive.
struct Entry {
    name: String,
    bytes: Vec<u8>,
    mode: u32,
}

/// Writes the archive, the wheel and their checksums to `target/dist`.
pub(crate) fn pack(root: &Path, cargo: &Cargo) -> Result<()> {
    let binary = cargo.self_contained()?;
    let tag = platform_tag(&binary)?;
    let binary = fs::read(&binary)?;
    let folder = root.join("target/dist");
    fs::create_dir_all(&folder)?;

    let name = format!("claw-{VERSION}-{}-{}", env::consts::OS, env::consts::ARCH);
    let archive = format!("{name}.{}", if cfg!(windows) { "zip" } else { "tar.gz" });
    let write = if cfg!(windows) { write_zip } else { write_tar };
    write(&folder.join(&archive), &archive_entries(root, &name, &binary)?)?;
    let wheel = format!("claw_gateway-{VERSION}-py3-none-{tag}.whl");
    write_zip(&folder.join(&wheel), &wheel_entries(root, &tag, &binary)?)?;

    let mut sums = String::new();
    for file in [archive, wheel] {
        sums += &format!("{:x}  {file}\n", Sha256::digest(fs::read(folder.join(&file))?));
    }
    fs::write(folder.join(format!("{name}.sha256")), &sums)?;
    eprintln!("{sums}dist: ok, in {}", folder.display());
    Ok(())
}

impl Entry {
    fn file(name: String, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name, bytes: bytes.into(), mode: 0o644 }
    }

    fn program(folder: &str, bytes: &[u8]) -> Self {
        Self {
            name: format!("{folder}/claw{}", env::consts::EXE_SUFFIX),
            bytes: bytes.into(),
            mode: 0o755,
        }
    }
}

fn archive_entries(root: &Path, folder: &str, binary: &[u8]) -> Result<Vec<Entry>> {
    let mut entries = vec![Entry::program(folder, binary)];
    for path in files::list(root)? {
        if SHIPPED.iter().any(|shipped| path.starts_with(shipped)) {
            let name = format!("{folder}/{}", path.to_string_lossy().replace('\\', "/"));
            entries.push(Entry::file(name, fs::read(root.join(path))?));
        }
    }
    Ok(entries)
}

/// Returns a wheel without any Python in it. An installer puts what is under `scripts` on the `PATH`.
fn wheel_entries(root: &Path, tag: &str, binary: &[u8]) -> Result<Vec<Entry>> {
    let stem = format!("claw_gateway-{VERSION}");
    let info = |name: &str| format!("{stem}.dist-info/{name}");
    let metadata = format!(
        "Metadata-Version: 2.4\nName: claw-gateway\nVersion: {VERSION}\nSummary: A gateway that puts LLM agents into chats.\nLicense-Expression: {}\n",
        env!("CARGO_PKG_LICENSE")
    );
    let wheel = format!(
        "Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: py3-none-{tag}\n"
    );
    let mut entries = vec![
        Entry::program(&format!("{stem}.data/scripts"), binary),
        Entry::file(info("METADATA"), metadata),
        Entry::file(info("WHEEL"), wheel),
    ];
    for licence in LICENCES {
        entries
            .push(Entry::file(info(&format!("licenses/{licence}")), fs::read(root.join(licence))?));
    }
    let line = |entry: &Entry| {
        let hash = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&entry.bytes));
        format!("{},sha256={hash},{}\n", entry.name, entry.bytes.len())
    };
    let record = entries.iter().map(line).collect::<String>() + &info("RECORD,,\n");
    entries.push(Entry::file(info("RECORD"), record));
    Ok(entries)
}

/// Returns the systems that `binary` runs on, as a wheel names them.
fn platform_tag(binary: &Path) -> Result<String> {
    Ok(match (env::consts::OS, env::consts::ARCH) {
        ("linux", arch) => {
            let needs =
                stdout(Command::new("readelf").args(["--dynamic", "--version-info"]).arg(binary))?;
            format!("manylinux_2_{}_{arch}", glibc_minor(&needs)?)
        }
        ("macos", "aarch64") => "macosx_11_0_arm64".into(),
        ("macos", "x86_64") => "macosx_10_12_x86_64".into(),
        ("windows", "aarch64") => "win_arm64".into(),
        ("windows", "x86_64") => "win_amd64".into(),
        (os, arch) => bail!("there is no wheel for {os} on {arch}"),
    })
}

/// Returns the oldest glibc 2 that will do, from what `readelf` prints. It fails if another library is needed.
fn glibc_minor(needs: &str) -> Result<u32> {
    for line in needs.lines().filter(|line| line.contains("(NEEDED)")) {
        ensure!(
            GLIBC.iter().any(|name| line.contains(name)),
            "the binary needs more than glibc: {line}"
        );
    }
    let minor = |word: &str| match word {
        // Packed relocations came with this version.
        "GLIBC_ABI_DT_RELR" => Some(36),
        _ => word.strip_prefix("GLIBC_2.")?.split('.').next()?.parse().ok(),
    };
    needs.split_whitespace().filter_map(minor).max().context("the binary does not use glibc")
}

fn write_tar(path: &Path, entries: &[Entry]) -> Result<()> {
    let mut archive =
        tar::Builder::new(GzEncoder::new(File::create(path)?, Compression::default()));
    let now = std::time::UNIX_EPOCH.elapsed()?.as_secs();
    for entry in entries {
        let mut header = tar::Header::new_gnu();
        header.set_size(entry.bytes.len().try_into()?);
        header.set_mode(entry.mode);
        header.set_mtime(now);
        archive.append_data(&mut header, &entry.name, entry.bytes.as_slice())?;
    }
    archive.into_inner()?.finish()?;
    Ok(())
}

fn write_zip(path: &Path, entries: &[Entry]) -> Result<()> {
    let mut archive = ZipWriter::new(File::create(path)?);
    for entry in entries {
        archive
            .start_file(&entry.name, SimpleFileOptions::default().unix_permissions(entry.mode))?;
        archive.write_all(&entry.bytes)?;
    }
    archive.finish()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_glibc_symbol_decides_and_another_library_is_refused() {
        let needs = "(NEEDED) Shared library: [libc.so.6]\nName: GLIBC_2.2.5\nName: GLIBC_2.34\nName: GLIBC_2.9\n";
        assert_eq!(glibc_minor(needs).unwrap(), 34);
        assert_eq!(glibc_minor(&format!("{needs}Name: GLIBC_ABI_DT_RELR")).unwrap(), 36);
        let error =
            glibc_minor(&format!("{needs}(NEEDED) Shared library: [libgcc_s.so.1]")).unwrap_err();
        assert!(error.to_string().contains("libgcc_s"));
    }
}
