apiVersion: v2
name: kuberq
description: Kubernetes controllers on a Redis work queue
type: application
version: 0.1.0
appVersion: 0.1.0
