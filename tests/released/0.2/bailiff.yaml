# Every grant, shipped policy and setting that is new in this release.
version: 1
policies:
  - policy: handover
    settings: {pace: all, waitSeconds: 120, openZeroBudgets: true, match: {namespaces: [shop]}}
  - policy: zones
    settings: {nodesOnly: true}
  - policy: triggers
    settings:
      presets: [node-problem-detector, aws-node-termination-handler, gke]
      conditions:
        - {type: DiskFailing, status: "True", forSeconds: 60, priority: 5, deadlineSeconds: 600, breaker: false}
      taints:
        - {key: example.com/retire, value: soon, effect: NoSchedule, priority: 1, deadlineSeconds: 60, breaker: true}
      maxNodes: 50%
      whenCleared: return
  - policy: cel
    settings:
      rules:
        - name: large-in-production
          when: >
            namespaceObject.metadata.labels[?'stage'].orValue('') == 'production' &&
            pod.spec.containers.exists(c,
              quantity(c.resources.requests[?'memory'].orValue('0')).isGreaterThan(quantity('64Gi')))
          action: deny
      nodeRules:
        - name: old-kubelet
          when: node.status.nodeInfo.kubeletVersion != '' && semver(node.status.nodeInfo.kubeletVersion, true).minor() < 30
          action: drain
          priority: 10
          deadlineSeconds: 3600
          whenCleared: stay
          maxNodes: 1
        - {name: first-last, when: "node.metadata.name == 'node-1'", action: rank, rank: 1}
        - name: pinned
          when: node.spec.taints.exists(taint, taint.key == 'example.com/pinned')
          action: wait
          message: it is pinned
          remedy: take the taint off
allow: [release]
