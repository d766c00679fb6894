# For plain clusters. OpenShift has its own.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: credentialsrequests.cloudcredential.openshift.io
spec:
  group: cloudcredential.openshift.io
  scope: Namespaced
  names:
    kind: CredentialsRequest
    listKind: CredentialsRequestList
    plural: credentialsrequests
    singular: credentialsrequest
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Provisioned, type: boolean, jsonPath: .status.provisioned}
        - {name: Synced, type: date, jsonPath: .status.lastSyncTimestamp}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Asks for cloud credentials in a Secret.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [secretRef]
              properties:
                secretRef:
                  description: The Secret to write.
                  type: object
                  properties:
                    namespace: {type: string}
                    name: {type: string}
                providerSpec:
                  description: Its kind is AWSProviderSpec, GCPProviderSpec or AzureProviderSpec.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                serviceAccountNames:
                  description: The service accounts that will use the credentials.
                  type: array
                  items: {type: string}
                cloudTokenPath:
                  description: Where pods find the token that they trade for short-lived credentials.
                  type: string
            status:
              type: object
              required: [provisioned, lastSyncGeneration]
              properties:
                provisioned: {type: boolean}
                lastSyncGeneration: {type: integer, format: int64}
                lastSyncTimestamp: {type: string, format: date-time}
                lastSyncCloudCredsSecretResourceVersion: {type: string}
                lastSyncInfrastructureResourceVersion: {type: string}
                providerStatus:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastProbeTime: {type: string, format: date-time}
                      lastTransitionTime: {type: string, format: date-time}
