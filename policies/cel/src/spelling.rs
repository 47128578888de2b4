//! Finds the name that was meant.

/// The first of the closest names, if it is close. Of a dotted path, only the last part is compared.
pub fn nearest<T: AsRef<str>>(written: &str, names: impl IntoIterator<Item = T>) -> Option<T> {
    let written = written.to_ascii_lowercase();
    let distance = |name: &str| {
        strsim::osa_distance(&written, &name.rsplit('.').next().unwrap_or(name).to_ascii_lowercase())
    };
    names
        .into_iter()
        .map(|name| (distance(name.as_ref()), name))
        .filter(|(distance, _)| *distance <= (written.len() / 3).max(1))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}
