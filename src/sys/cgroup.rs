//! The limits that this process's cgroups set. See cgroups(7).

use std::fs;
use std::path::Path;

/// Returns how many processors this process's cgroup and those above it may use, if any has a limit.
pub fn cpu_limit() -> Option<f64> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let limits = memberships.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let mount = match controllers {
            "" => "/sys/fs/cgroup",
            _ if controllers.split(',').any(|name| name == "cpu") => "/sys/fs/cgroup/cpu",
            _ => return None,
        };
        // A container may see its own cgroup at the mount, under none of the names in the path.
        let dirs = Path::new(path.trim_start_matches('/')).ancestors().map(|dir| Path::new(mount).join(dir));
        dirs.filter_map(|dir| limit_of(&dir)).reduce(f64::min)
    });
    limits.reduce(f64::min)
}

/// Reads one cgroup's quota and period, in either version. No limit is a quota of `max` or -1.
fn limit_of(dir: &Path) -> Option<f64> {
    let read = |name| fs::read_to_string(dir.join(name)).ok();
    let text = read("cpu.max").or_else(|| Some(read("cpu.cfs_quota_us")? + &read("cpu.cfs_period_us")?))?;
    let mut numbers = text.split_whitespace().map(|number| number.parse::<u64>().ok());
    Some(numbers.next()?? as f64 / numbers.next()?? as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_of_a_limit_are_read() {
        let limit = |files: &[(&str, &str)]| {
            let dir = tempfile::tempdir().unwrap();
            files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
            limit_of(dir.path())
        };
        assert_eq!(limit(&[("cpu.max", "50000 100000\n")]), Some(0.5));
        assert_eq!(limit(&[("cpu.max", "max 100000\n")]), None);
        assert_eq!(limit(&[("cpu.cfs_quota_us", "200000\n"), ("cpu.cfs_period_us", "100000\n")]), Some(2.0));
        assert_eq!(limit(&[("cpu.cfs_quota_us", "-1\n"), ("cpu.cfs_period_us", "100000\n")]), None);
    }
}
