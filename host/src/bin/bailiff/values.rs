//! Flag values, as kubectl spells them.

use std::time::Duration;

use bailiff_host::kube;

pub fn boolean(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("expected true or false"),
    }
}

/// A Go duration, such as `1m30s`.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    match text.parse::<kube::core::Duration>() {
        Ok(duration) if duration.is_negative() => Err("it must not be negative"),
        // kube reads nothing as zero, so an unset shell variable would lift a limit.
        Ok(duration) if !text.trim_start_matches(['+', '-']).is_empty() => Ok(duration.into()),
        _ => Err("expected a duration with a unit, such as 90s, 1m30s or 2h"),
    }
}

/// The same, where a bare number means seconds.
pub fn duration_or_seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse::<u32>().map(|seconds| Duration::from_secs(seconds.into())).or_else(|_| duration(text))
}

/// For kubectl, a limit of zero is no limit.
pub fn limit(duration: Option<Duration>) -> Option<Duration> {
    duration.filter(|duration| !duration.is_zero())
}

/// For kubectl, a negative number of seconds is none.
pub fn seconds(number: i32) -> Option<u32> {
    number.try_into().ok()
}

/// `NAME`, or `TYPE/NAME` in any of the type's spellings.
pub fn name_of(spellings: [&'static str; 3]) -> impl Fn(&str) -> Result<String, String> + Clone {
    move |text| {
        let name = match text.split_once('/') {
            Some((r#type, name)) if spellings.contains(&r#type.to_lowercase().as_str()) => name,
            Some(_) => return Err(format!("expected NAME or {}/NAME", spellings[0])),
            None => text,
        };
        object_name(name)
    }
}

/// A label or field selector. An unset shell variable must not select everything.
pub fn selector(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("a blank selector would select everything") } else { Ok(text.to_owned()) }
}

/// A shell command. An unset variable must not pass for one that always succeeds.
pub fn command(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        Err("a blank command would do nothing, and succeed")
    } else {
        Ok(text.to_owned())
    }
}

/// Refuses what the server would read as part of a path.
pub fn object_name(name: &str) -> Result<String, String> {
    if matches!(name.trim(), "" | "." | "..") || name.contains(['/', '%']) {
        return Err(format!("{name:?} cannot be the name of an object"));
    }
    Ok(name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_go_reads_them() {
        assert_eq!(duration("1m30s"), Ok(Duration::from_secs(90)));
        assert_eq!(duration("0"), Ok(Duration::ZERO));
        assert_eq!(duration("1.5h"), Ok(Duration::from_secs(5400)));
        assert_eq!(duration_or_seconds("5"), Ok(Duration::from_secs(5)));
        for bad in ["", "5", "-1s", "1d", "s", "99999999999999999999999h"] {
            assert!(duration(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_name_may_carry_its_own_type_only() {
        let node = name_of(["node", "nodes", "no"]);
        assert_eq!(node("Node/a.example.com").as_deref(), Ok("a.example.com"));
        for bad in ["pod/a", "node/", "node/a/b", ".."] {
            assert!(node(bad).is_err(), "{bad}");
        }
    }
}
