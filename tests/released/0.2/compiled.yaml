# The policies as this release compiled them.
version: 1
policies:
  - policy: policies/handover.wasm
  - policy: policies/zones.wasm
    settings: {nodesOnly: true}
allow: [release]
