//! The CPU time and memory that a process has used, as `/proc` reports them.

use std::{fs, time::Duration};

use crate::stage::Process;

/// The unit of times in `/proc`, on every Linux.
const TICK: Duration = Duration::from_millis(10);

pub(super) struct Meter {
    pid: u32,
}

impl Meter {
    pub(super) fn of(process: &Process) -> Self {
        Self { pid: process.id() }
    }

    /// Returns the user and system time that the process spends during `work`, divided by the number of its results.
    pub(super) async fn cpu_ms_for_each<T>(&self, work: impl Future<Output = Vec<T>>) -> f64 {
        let before = self.cpu();
        let count = work.await.len();
        (self.cpu() - before).as_secs_f64() * 1000.0 / count as f64
    }

    pub(super) fn resident_mib(&self) -> f64 {
        self.mib("VmRSS:")
    }

    pub(super) fn peak_mib(&self) -> f64 {
        self.mib("VmHWM:")
    }

    fn cpu(&self) -> Duration {
        let stat = self.read("stat");
        let (_, after_name) = stat.rsplit_once(") ").unwrap();
        // These are the fields `utime` and `stime`; see proc_pid_stat(5).
        let times = after_name.split(' ').skip(11).take(2);
        TICK * times.map(|ticks| ticks.parse::<u32>().unwrap()).sum::<u32>()
    }

    fn mib(&self, name: &str) -> f64 {
        let status = self.read("status");
        let kib = status.split_whitespace().skip_while(|word| *word != name).nth(1).unwrap();
        kib.parse::<f64>().unwrap() / 1024.0
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.pid)).expect("this needs Linux")
    }
}

pub(super) fn percentile(times: &[Duration], percent: usize) -> Duration {
    let mut sorted = times.to_vec();
    sorted.sort_unstable();
    sorted[times.len() * percent / 100]
}
