//! Whether rows can be fitted in memory.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// The bytes that this process may use: the machine's memory, or its container's limit if that is lower.
pub fn memory_limit() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory();
    let own = sysinfo::get_current_pid().ok().and_then(|pid| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
        system.process(pid)?.cgroup_limits()
    });
    let groups = [own, system.cgroup_limits()].into_iter().flatten().map(|limits| limits.total_memory);
    groups.chain([system.total_memory()]).filter(|&bytes| bytes > 0).min().unwrap_or(u64::MAX)
}

/// Whether a fit in memory of this many bytes of rows keeps within a limit. It may need twice as much again.
pub fn fits(bytes: u64, limit: u64) -> bool {
    bytes <= limit / 3
}
