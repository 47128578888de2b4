# The flags that each command's --help must still list. Those of `bailiff` itself go with every command.
bailiff: [-o, --output, -h, --help, -V, --version, --kubeconfig, --context, -n, --namespace, --as, --as-group,
  --request-timeout, -v, --v, --as-uid, --as-user-extra, --cluster, --user, -s, --server, --token,
  --certificate-authority, --client-certificate, --client-key, --tls-server-name, --insecure-skip-tls-verify]
bailiff drain: [-l, --selector, --dry-run, --force, --ignore-daemonsets, --delete-emptydir-data, --grace-period,
  --timeout, --pod-selector, --disable-eviction, --skip-wait-for-delete-timeout, --chunk-size, --via,
  --wait-for-detach, --load-balancer-hold, --max-nodes, --wait-ready, --fail-on, --assume, --deadline,
  --uncordon-on-failure, --policy, --base, --config, --allow, --handover, --record]
bailiff roll: [-l, --selector, --dry-run, --name, --max-nodes, --abort, --force, --ignore-daemonsets,
  --delete-emptydir-data, --grace-period, --timeout, --pod-selector, --disable-eviction,
  --skip-wait-for-delete-timeout, --chunk-size, --via, --wait-for-detach, --load-balancer-hold, --fail-on, --assume,
  --deadline, --uncordon-on-failure, --run, --run-pod, --until, --return-timeout, --soak, --max-failures, --check,
  --policy, --base, --config, --allow, --handover, --record]
bailiff status: [--chunk-size]
bailiff plan: [-f, --filename, --at, -l, --selector, --force, --ignore-daemonsets, --delete-emptydir-data,
  --grace-period, --timeout, --pod-selector, --disable-eviction, --skip-wait-for-delete-timeout, --chunk-size, --via,
  --wait-for-detach, --load-balancer-hold, --max-nodes, --wait-ready, --fail-on, --assume, --deadline,
  --uncordon-on-failure, --policy, --base, --config, --allow, --handover, --record]
bailiff check: [-l, --selector, -f, --filename, --live, --snapshot, --group-by, --fail-on, --assume, --via,
  --chunk-size, --policy, --base, --config, --allow, --handover]
bailiff why: [-f, --filename, --assume, --chunk-size, --policy, --base, --config, --allow]
bailiff snapshot: [--kind, --chunk-size]
bailiff cordon: [-l, --selector, --dry-run]
bailiff uncordon: [-l, --selector, --dry-run, --if-ours]
bailiff evict: [-l, --selector, --via, --grace-period, --timeout, --wait, --dry-run, --policy, --base, --config,
  --allow, --handover, --record]
bailiff delete: [-f, --filename, -R, --recursive, -l, --selector, --field-selector, --all, -A, --all-namespaces,
  --grace-period, --now, --force, --cascade, --remove-finalizer, --ignore-not-found, --wait, --timeout, --dry-run,
  --policy, --base, --config, --allow, --record]
bailiff sweep: [--terminated-threshold, --node, --max-grace, --timeout, --dry-run, --policy, --base, --config,
  --allow, --record]
bailiff serve: [-l, --selector, --force, --ignore-daemonsets, --delete-emptydir-data, --grace-period, --timeout,
  --pod-selector, --disable-eviction, --skip-wait-for-delete-timeout, --chunk-size, --via, --wait-for-detach,
  --load-balancer-hold, --max-nodes, --max-out-of-service, --sweep, --terminated-threshold, --check-every, --run-pod,
  --until, --return-timeout, --soak, --max-failures, --listen, --webhook, --tls-cert, --tls-key, --client-ca,
  --client-name, --report-only, --lease, --lease-duration, --policy, --base, --config, --allow, --handover]
bailiff completion: []
bailiff man: []
bailiff policy list: []
bailiff policy inspect: [--config]
bailiff policy new: []
bailiff policy build: []
bailiff policy test: [--policy, --config]
bailiff policy replay: [--exit-code, --policy, --base, --config, --allow]
bailiff policy push: []
bailiff policy pull: []
