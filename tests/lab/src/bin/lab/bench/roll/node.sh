#!/bin/sh
# Takes the node $1 through a reboot, as an operator's own loop does. $REBOOT is the command that starts one.
set -eu
export BAILIFF_NODE="$1"
boot_id() { kubectl get node "$BAILIFF_NODE" -o 'jsonpath={.status.nodeInfo.bootID}'; }

kubectl drain "$BAILIFF_NODE" --ignore-daemonsets
old=$(boot_id)
sh -c "$REBOOT"
while [ "$(boot_id)" = "$old" ]; do sleep 0.2; done
kubectl wait --for=condition=Ready "node/$BAILIFF_NODE"
kubectl wait --for=condition=Ready pods -l app=agent --field-selector "spec.nodeName=$BAILIFF_NODE"
kubectl uncordon "$BAILIFF_NODE"
