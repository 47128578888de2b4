//! The order in which releases are sent, which matters when there are more than may be in flight. A released pod waits
//! for all replacements of its Deployment. Were they sent node by node, no pod could go until nearly all were released.

use std::collections::HashMap;

/// Brings each Deployment's releases together: first those of the Deployments that have `begun`, then the others by
/// their first release. Deployments are given by UID.
pub fn group_by_deployment<'a, T>(
    releases: &mut [T],
    begun: impl IntoIterator<Item = &'a str>,
    deployment: impl Fn(&T) -> &str,
) {
    let mut places: HashMap<_, _> = begun.into_iter().map(|uid| (uid.to_owned(), 0)).collect();
    for (place, release) in releases.iter().enumerate() {
        places.entry(deployment(release).to_owned()).or_insert(place + 1);
    }
    releases.sort_by_key(|release| places[deployment(release)]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deployments_releases_go_together_and_keep_their_order() {
        for (begun, expected) in
            [(None, ["b2", "b1", "a1", "a2", "c1"]), (Some("c"), ["c1", "b2", "b1", "a1", "a2"])]
        {
            let mut releases = ["b2", "a1", "c1", "b1", "a2"];
            group_by_deployment(&mut releases, begun, |pod| &pod[..1]);
            assert_eq!(releases, expected);
        }
    }
}
