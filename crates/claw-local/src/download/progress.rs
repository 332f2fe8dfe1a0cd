//! How far a download is: a bar on a terminal, and log lines elsewhere.

use std::io::{IsTerminal as _, stderr};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A smaller file arrives before anyone could watch it.
const MIN_SHOWN_BYTES: u64 = 1 << 20;
const TEMPLATE: &str = "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left";

pub(super) enum Progress {
    Hidden,
    Bar(ProgressBar),
    /// One line for each tenth.
    Log {
        file: String,
        size: u64,
        tenths: u64,
    },
}

impl Progress {
    pub(super) fn start(model: &str, file: &str, size: u64) -> Self {
        if size < MIN_SHOWN_BYTES {
            return Self::Hidden;
        }
        tracing::info!(model, file, megabytes = size / 1_000_000, "downloading");
        if !stderr().is_terminal() {
            return Self::Log { file: file.into(), size, tenths: 0 };
        }
        let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
        let bar = ProgressBar::new(size).with_style(style).with_finish(ProgressFinish::AndClear);
        Self::Bar(bar.with_message(format!("Downloading {file}")))
    }

    pub(super) fn update(&mut self, bytes: u64) {
        match self {
            Self::Hidden => {}
            Self::Bar(bar) => bar.set_position(bytes),
            Self::Log { file, size, tenths } => {
                let reached = bytes * 10 / *size;
                let previous = std::mem::replace(tenths, reached);
                if reached > previous {
                    tracing::info!(file, percent = reached * 10, "downloading");
                }
            }
        }
    }
}
