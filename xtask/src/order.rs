//! Finds out which functions a gateway runs, so that the linker can put them side by side.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use anyhow::{Context as _, Result, ensure};

use crate::{
    cargo::{Cargo, EVERYTHING, stdout},
    trials::{Binary, run_ignored},
};

const ORDER_FILE: &str = "crates/claw-cli/function-order.txt";

/// Runs an everyday load on the release binary under Callgrind, and writes down every function that it has called.
pub(crate) fn write(root: &Path, cargo: &Cargo, binary: &Binary) -> Result<()> {
    stdout(Command::new("valgrind").arg("--version")).context("this needs Valgrind")?;
    let claw = binary.path(cargo)?;
    let folder = tempfile::tempdir()?;
    let mut test = cargo.command("test");
    test.env("CLAW_TRIAL_TRACES", folder.path()).args(EVERYTHING);
    run_ignored(&mut test, "trial::order::", &claw)?;

    let mut names = BTreeSet::new();
    for trace in fs::read_dir(&folder)? {
        let trace = fs::read_to_string(trace?.path())?;
        names.extend(functions_in(&trace, &claw).map(|name| format!("{name}\n")));
    }
    ensure!(!names.is_empty(), "Callgrind saw no function of {}", claw.display());
    let file = root.join(ORDER_FILE);
    let old = fs::read_to_string(&file)?;
    let kept = old.split_inclusive('\n').filter(|line| names.contains(*line)).count();
    eprintln!(
        "order: {} functions, of which {kept} were listed already; build again to use them",
        names.len()
    );
    Ok(fs::write(file, String::from_iter(names))?)
}

/// Returns the names of the functions of `binary` in a trace. See <https://valgrind.org/docs/manual/cl-format.html>.
fn functions_in<'a>(trace: &'a str, binary: &'a Path) -> impl Iterator<Item = &'a str> {
    let mut is_in_binary = false;
    trace.lines().filter_map(move |line| {
        if let Some(object) = line.strip_prefix("ob=") {
            is_in_binary = Path::new(object) == binary;
        }
        // A recursive call has its depth after an apostrophe, and a function without a name has an address.
        let name = line.strip_prefix("fn=")?.split('\'').next()?;
        (is_in_binary && !name.starts_with(['0', '('])).then_some(name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_functions_of_the_binary_are_listed() {
        let trace = "ob=/lib/libc.so\nfn=malloc\nob=/bin/claw\nfn=main\ncob=/lib/libc.so\ncfn=free\n\
                     fn=walk'2\nfn=0x0000000000401000\nfn=(below main)\n";
        assert!(functions_in(trace, Path::new("/bin/claw")).eq(["main", "walk"]));
    }
}
