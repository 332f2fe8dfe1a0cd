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
        Self::of_pid(process.id())
    }

    pub(super) fn of_pid(pid: u32) -> Self {
        Self { pid }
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

    pub(super) fn cpu(&self) -> Duration {
        times(&self.read("stat"), 2)
    }

    /// Also counts the children of the process, both those that run and those that have ended.
    pub(super) fn cpu_with_children(&self) -> Duration {
        let children = self.read(&format!("task/{}/children", self.pid));
        let stats = children
            .split_whitespace()
            .filter_map(|pid| fs::read_to_string(format!("/proc/{pid}/stat")).ok());
        stats.chain([self.read("stat")]).map(|stat| times(&stat, 4)).sum()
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

/// Adds up the first `count` of the fields `utime`, `stime`, `cutime` and `cstime`; see proc_pid_stat(5).
fn times(stat: &str, count: usize) -> Duration {
    let (_, after_name) = stat.rsplit_once(") ").unwrap();
    let fields = after_name.split(' ').skip(11).take(count);
    TICK * fields.map(|ticks| ticks.parse::<u32>().unwrap()).sum::<u32>()
}

pub(super) fn percentile(times: &[Duration], percent: usize) -> Duration {
    let mut sorted = times.to_vec();
    sorted.sort_unstable();
    sorted[times.len() * percent / 100]
}
