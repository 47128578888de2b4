"""Asks a Bailiff policy whether pods may be evicted, with nothing of Bailiff but the contract in wit/.

    python3 judge.py POLICY.wasm PODS.json

PODS.json is what `kubectl get pods -o json` prints. Each verdict is a line of JSON.
"""

import json
import sys
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from wasmtime import Config, Engine, Store
from wasmtime.component import Component, Linker, Record, Variant

Json = dict[str, Any]

SETTINGS = "{}"
FUEL = 1_000_000_000
MEMORY_BYTES = 256 << 20
NOT_ASKED = Variant("not-asked")


class Policy:
    """A component that can reach nothing but the log."""

    def __init__(self, path: Path) -> None:
        config = Config()
        config.consume_fuel = True
        self.engine = Engine(config)
        self.component = Component(self.engine, path.read_bytes())
        self.linker = Linker(self.engine)
        with self.linker.root() as root, root.add_instance("bailiff:policy/log@0.1.0") as log:
            log.add_func("log", lambda _store, line: print(repr(line), file=sys.stderr))

    def call(self, interface: str, function: str, *arguments: object) -> Any:  # noqa: ANN401
        """Each call gets a fresh instance, as the contract promises."""
        store = Store(self.engine)
        store.set_fuel(FUEL)
        store.set_limits(memory_size=MEMORY_BYTES)
        instance = self.linker.instantiate(store, self.component)
        exports = instance.get_export_index(store, f"bailiff:policy/{interface}@0.1.0")
        index = exports and instance.get_export_index(store, function, exports)
        export = index and instance.get_func(store, index)
        if not export:
            sys.exit(f"the policy does not export {interface}.{function}")
        return export(store, *arguments)


def record(**fields: object) -> Record:
    """wasmtime reads a record's fields by their names in the WIT, which have dashes."""
    made = Record()
    vars(made).update({name.replace("_", "-"): value for name, value in fields.items()})
    return made


def timestamp(text: str | None) -> int | None:
    return int(datetime.fromisoformat(text).timestamp() * 1000) if text else None


def meta(metadata: Json) -> Record:
    controllers = (
        record(api_version=owner["apiVersion"], kind=owner["kind"], name=owner["name"], uid=owner["uid"])
        for owner in metadata.get("ownerReferences", [])
        if owner.get("controller")
    )
    deadline = timestamp(metadata.get("deletionTimestamp"))
    grace_seconds = metadata.get("deletionGracePeriodSeconds", 0)
    return record(
        namespace=metadata["namespace"],
        name=metadata["name"],
        uid=metadata["uid"],
        generation=metadata.get("generation", 0),
        created=timestamp(metadata["creationTimestamp"]),
        labels=sorted(metadata.get("labels", {}).items()),
        annotations=sorted(metadata.get("annotations", {}).items()),
        controller=next(controllers, None),
        finalizers=metadata.get("finalizers", []),
        termination=record(deadline=deadline, grace_seconds=grace_seconds) if deadline else None,
        json=None,
    )


def candidate(pod: Json) -> Record:
    """Leaves out volumes, tolerations, the node and budgets, which `annotations` does not judge by."""
    spec, status = pod["spec"], pod["status"]
    ready = (it for it in status.get("conditions", []) if (it["type"], it["status"]) == ("Ready", "True"))
    return record(
        pod=record(
            meta=meta(pod["metadata"]),
            node_name=spec.get("nodeName"),
            phase=status["phase"],
            status_reason=status.get("reason"),
            ready_since=next((timestamp(it.get("lastTransitionTime")) for it in ready), None),
            started=timestamp(status.get("startTime")),
            running_containers=sum("running" in it["state"] for it in status.get("containerStatuses", [])),
            priority=spec.get("priority", 0),
            grace_seconds=spec.get("terminationGracePeriodSeconds", 30),
            volumes=[],
            tolerations=[],
        ),
        node=Variant("unreadable", "this host reads no nodes"),
        # Text is the error of this `result`.
        budgets="this host reads no budgets",
        controller=NOT_ASKED,
        namespace=NOT_ASKED,
        volume_claims=[],
        owner_peers=NOT_ASKED,
        label_peers=[],
        history=record(refusal=None, returns=0, node_missing_since=None),
        other=[],
    )


def request() -> Record:
    """That of `bailiff evict`, with no flags."""
    options = record(
        force=False,
        ignore_daemonsets=False,
        delete_emptydir_data=False,
        grace_seconds=None,
        skip_wait_seconds=None,
        wait_for_detach=False,
        load_balancer_hold_seconds=None,
        cascade=None,
        remove_finalizers=[],
        terminated_threshold=None,
        max_grace_seconds=None,
        other=[],
    )
    operation, route = Variant("evict"), Variant("api")
    return record(operation=operation, route=route, options=options, deadline=None, dry_run=False, grants=[])


def judge(policy: Policy, pods: list[Json]) -> list[Json]:
    """The policy abstains by giving a pod no verdict."""
    if mistake := policy.call("metadata", "check-settings", SETTINGS):
        sys.exit(f"the policy needs settings: {mistake.message!r}")
    if any(vars(policy.call("metadata", "needs-for", SETTINGS, request())).values()):
        sys.exit("the policy needs to see more than pods, and this host looks nothing up")

    tables = "nodes budgets workloads autoscalers namespaces volume_claims peer_groups listings"
    batch = record(
        request=request(),
        now=int(time.time() * 1000),
        pods=[candidate(pod) for pod in pods],
        facts=record(**{table: [] for table in tables.split()}),
    )
    names = {pod["metadata"]["uid"]: pod["metadata"]["name"] for pod in pods}
    return [
        {"pod": names[verdict.uid], "decision": verdict.decision, **vars(verdict.reason)}
        for verdict in policy.call("eviction", "judge", SETTINGS, batch, [])
    ]


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit("usage: judge.py POLICY.wasm PODS.json")
    pods = json.loads(Path(sys.argv[2]).read_bytes())["items"]
    pods.sort(key=lambda pod: (pod["metadata"]["namespace"], pod["metadata"]["name"]))
    for verdict in judge(Policy(Path(sys.argv[1])), pods):
        print(json.dumps(verdict))


if __name__ == "__main__":
    main()
