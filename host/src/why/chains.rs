//! Puts waits into words, those with one root together.

use super::Chain;
use crate::plan::waits::Wait;
use crate::view::Kind;
use crate::{Reason, Subject};

/// How many pods a sentence names.
const NAMES: usize = 3;

pub fn of(mut waits: Vec<Wait>) -> Vec<Chain> {
    waits.sort_by_cached_key(|wait| wait.object.to_string());
    let mut groups: Vec<(Wait, Vec<Subject>)> = Vec::new();
    for wait in waits {
        let object = wait.object.clone();
        match groups.iter_mut().find(|(first, _)| first.reason == wait.reason && first.behind == wait.behind)
        {
            Some((_, objects)) => objects.push(object),
            None => groups.push((wait, vec![object])),
        }
    }
    groups.into_iter().map(|(wait, objects)| chain(wait, objects)).collect()
}

fn chain(Wait { reason, behind, .. }: Wait, objects: Vec<Subject>) -> Chain {
    let (who, (waits, is)) =
        (listed(&objects), if objects.len() == 1 { ("waits", "is") } else { ("wait", "are") });
    let Some((holder, root)) = behind else {
        let root = Reason { message: format!("{who} {is} held: {}", reason.message), ..reason.clone() };
        return Chain { objects, reason, links: Vec::new(), root };
    };
    let kind = if holder.kind == Kind::BUDGET.name { "budget" } else { holder.kind.as_str() };
    let message = format!("{who} {waits} for {kind} {holder}, which {}", root.clause());
    let explained = Reason { remedy: root.remedy_for(&reason), ..Reason::new(root.code, message) };
    Chain { objects, reason, links: [holder].into_iter().chain(root.pod).collect(), root: explained }
}

/// `pods shop/web-1, shop/web-2`.
fn listed(objects: &[Subject]) -> String {
    let kind = objects.first().map(|object| object.kind.to_lowercase()).unwrap_or_default();
    let names = objects.iter().take(NAMES).map(Subject::to_string).collect::<Vec<_>>().join(", ");
    match objects.len() {
        1 => format!("{kind} {names}"),
        all if all > NAMES => format!("{kind}s {names} and {} more", all - NAMES),
        _ => format!("{kind}s {names}"),
    }
}
