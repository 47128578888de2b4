# The flags that each command's --help must still list. Those of `bailiff` itself go with every command.
bailiff: [-o, --output, -h, --help, -V, --version, --kubeconfig, --context, -n, --namespace, --as, --as-group,
  --request-timeout, --as-uid, --cluster, --user, -s, --server, --token, --certificate-authority,
  --client-certificate, --client-key, --tls-server-name, --insecure-skip-tls-verify]
bailiff drain: [-l, --selector, --dry-run, --force, --ignore-daemonsets, --delete-emptydir-data, --grace-period,
  --timeout, --pod-selector, --disable-eviction, --skip-wait-for-delete-timeout, --chunk-size, --via, --max-nodes,
  --wait-for-detach, --load-balancer-hold, --deadline, --uncordon-on-failure, --policy, --base, --config, --allow,
  --record]
bailiff plan: [-f, --filename, --at, -l, --selector, --force, --ignore-daemonsets, --delete-emptydir-data,
  --grace-period, --timeout, --pod-selector, --disable-eviction, --skip-wait-for-delete-timeout, --chunk-size, --via,
  --max-nodes, --wait-for-detach, --load-balancer-hold, --deadline, --uncordon-on-failure, --policy, --base, --config,
  --allow, --record]
bailiff snapshot: [--kind, --chunk-size]
bailiff cordon: [-l, --selector, --dry-run]
bailiff uncordon: [-l, --selector, --dry-run, --if-ours]
bailiff evict: [-l, --selector, --via, --grace-period, --timeout, --wait, --dry-run, --policy, --base, --config,
  --allow, --record]
bailiff delete: [-f, --filename, -R, --recursive, -l, --selector, --field-selector, --all, -A, --all-namespaces,
  --grace-period, --now, --force, --cascade, --remove-finalizer, --ignore-not-found, --wait, --timeout, --dry-run,
  --policy, --base, --config, --allow, --record]
bailiff sweep: [--terminated-threshold, --node, --max-grace, --timeout, --dry-run, --policy, --base, --config,
  --allow, --record]
bailiff serve: [-l, --selector, --force, --ignore-daemonsets, --delete-emptydir-data, --grace-period, --timeout,
  --pod-selector, --disable-eviction, --skip-wait-for-delete-timeout, --chunk-size, --via, --max-nodes,
  --wait-for-detach, --load-balancer-hold, --sweep, --terminated-threshold, --listen, --webhook, --tls-cert,
  --tls-key, --report-only, --lease, --lease-duration, --policy, --base, --config, --allow]
bailiff completion: []
bailiff policy list: []
bailiff policy inspect: [--config]
bailiff policy new: []
bailiff policy build: []
bailiff policy test: [--policy]
bailiff policy replay: [--policy, --base, --config, --allow]
bailiff policy push: []
bailiff policy pull: []
