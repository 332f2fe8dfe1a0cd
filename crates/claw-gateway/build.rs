//! Lists the console's files, so that the binary holds them all.

use std::{env, fmt::Write as _, fs, io, path::Path};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=console");
    let mut names = Vec::new();
    list(Path::new("console"), "", &mut names)?;
    names.sort();
    let mut table = String::from("&[");
    for name in names {
        let path = format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/console/\", {name:?})");
        write!(table, "({name:?}, include_bytes!({path})),")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("console.rs"), table + "]")?)
}

fn list(folder: &Path, prefix: &str, names: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            list(&entry.path(), &format!("{name}/"), names)?;
        } else {
            names.push(name);
        }
    }
    Ok(())
}
