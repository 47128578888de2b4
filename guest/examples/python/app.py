"""A policy in Python: holds the pods that carry a label, as the Rust template does.

From this folder, with Python 3.11 or later:

    pip install -r requirements.txt
    componentize-py -d ../../../wit -d world.wit -w example:busy/busy componentize --stub-wasi app -o app.wasm
    bailiff drain NODE --policy app.wasm

`bindings FOLDER` in place of `componentize ...` writes `wit_world` out for an editor or a type checker.
Import only at the top of the file: the component has no files to load modules from later.
"""

import json
from dataclasses import dataclass

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.eviction import Decision, Verdict
from wit_world.exports.metadata import Description, Lookups, Needs, SettingsError
from wit_world.imports.objects import Meta
from wit_world.imports.types import Batch, Reason, Request


@dataclass(frozen=True)
class Settings:
    """The policy's section of the configuration."""

    label: str = "busy"


def read_settings(text: str) -> Settings:
    """Raises `Err`, which the host reports at the key's place in the configuration file."""
    given = json.loads(text)
    for key, value in given.items():
        if key != "label":
            raise Err(SettingsError([key], "unknown key"))
        if not isinstance(value, str) or not value:
            raise Err(SettingsError([key], "it must name a label"))
    return Settings(**given)


def hold(pod: Meta, label: str) -> Verdict:
    message = f"pod {pod.namespace}/{pod.name} has the label {label}"
    return Verdict(
        uid=pod.uid,
        decision=Decision.HOLD,
        reason=Reason("busy", message, remedy="wait, or remove the label"),
        overrides_base=False,
        until=None,
        rank=None,
        claims=[],
        preparation=None,
        bypass_budget=False,
        other=[],
    )


# componentize-py finds each interface by the name of its class.
class Metadata(exports.Metadata):
    def describe(self) -> Description:
        return Description(
            name="busy",
            version="0.1.0",
            summary="Holds pods that carry a label",
            settings_help="label: the label that holds a pod (busy)",
        )

    def check_settings(self, settings: str) -> None:
        read_settings(settings)

    def needs_for(self, settings: str, request: Request) -> Needs:
        return Needs(Lookups(0), peer_labels=[], kinds=[], other=[])


class Eviction(exports.Eviction):
    def judge(self, settings: str, batch: Batch, base: list[Verdict]) -> list[Verdict]:
        label = read_settings(settings).label
        pods = (candidate.pod.meta for candidate in batch.pods)
        # A pod with no verdict is left to the other policies.
        return [hold(pod, label) for pod in pods if label in dict(pod.labels)]
