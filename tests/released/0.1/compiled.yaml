# The policies as this release compiled them.
version: 1
base: {policy: policies/standard.wasm}
policies:
  - policy: policies/pace.wasm
  - policy: policies/order.wasm
    settings:
      rules:
        - {name: mail, wave: -1, graceSeconds: 20, match: {podSelector: {matchLabels: {app: mailer}}}}
