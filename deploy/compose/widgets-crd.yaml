apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.load.example.com
spec:
  group: load.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Generation, type: integer, jsonPath: .metadata.generation}
        - {name: Synced, type: integer, jsonPath: .status.observedGeneration}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              default: {}
              properties:
                syncSeconds: {type: number, minimum: 0, default: 0.1, description: How long a sync waits.}
                statusFirst: {type: boolean, description: Write the status before the wait and not after it.}
                revision: {type: integer, description: Means nothing. Change it to cause a sync.}
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
