# See docs/configuration.md. As it stands, only the standard policy applies.
version: 1
policies: []
