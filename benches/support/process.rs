//! What a process has used, from Linux's `/proc`.

fn file(process: u32, name: &str) -> String {
    std::fs::read_to_string(format!("/proc/{process}/{name}")).expect("Linux's /proc")
}

pub fn cpu_seconds(process: u32) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    file(process, "stat").split(' ').skip(13).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>()
        / TICKS_A_SECOND
}

/// `field` is `VmRSS` for the memory in use, or `VmHWM` for its peak. A process that has ended has neither.
pub fn megabytes(process: u32, field: &str) -> Option<f64> {
    let status = file(process, "status");
    let kilobytes: f64 = status.split(&format!("{field}:")).nth(1)?.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes / 1024.0)
}

pub fn open_files(process: u32) -> usize {
    std::fs::read_dir(format!("/proc/{process}/fd")).expect("Linux's /proc").count()
}
