//! The annotation by which a workload's owners accept a finding.

use super::causes::{Cause, Workload};
use super::objects::named;
use super::{ACCEPT, CODES, Code};
use crate::Reason;
use crate::view::Store;
use crate::wit::Meta;

/// The reason for which the cause is accepted: by one of its budgets, or by every one of its workloads. An
/// annotation that is amiss adds to `warnings`.
pub fn reason(store: &Store, code: Code, cause: &Cause, warnings: &mut Vec<Reason>) -> Option<String> {
    let mut read = |meta: &Meta, bearer: String| match parse(meta.annotation(ACCEPT)?) {
        Ok((codes, reason)) => codes.contains(&code.name).then(|| reason.to_owned()),
        Err(fault) => {
            let message = format!("the annotation {ACCEPT} of {bearer} accepts nothing, as {fault}");
            let warning = Reason::new("bad-acceptance", message).remedy("write it as CODE[,CODE]: REASON");
            warnings.extend((!warnings.contains(&warning)).then_some(warning));
            None
        }
    };
    let by_budget =
        cause.budgets.iter().find_map(|budget| read(&budget.meta, format!("budget {}", budget.meta)));
    by_budget.or_else(|| {
        let by_workload = |Workload { subject, pod }: &Workload| {
            let own = store.find(subject).and_then(|item| read(item.meta(), named(subject)));
            own.or_else(|| read(&pod.as_ref()?.meta, named(subject)))
        };
        cause.workloads.values().map(by_workload).collect::<Option<Vec<_>>>()?.into_iter().next()
    })
}

/// The codes and the reason. The error is what is wrong.
fn parse(annotation: &str) -> Result<(Vec<&str>, &str), String> {
    let parts = annotation.split_once(':').filter(|(_, reason)| !reason.trim().is_empty());
    let (codes, reason) = parts.ok_or("it gives no reason")?;
    let codes: Vec<_> = codes.split(',').map(str::trim).collect();
    if let Some(unknown) = codes.iter().find(|name| CODES.iter().all(|code| code.name != **name)) {
        return Err(format!("no finding has the code {unknown:?}"));
    }
    Ok((codes, reason.trim()))
}
