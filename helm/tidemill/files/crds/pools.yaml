# Generated from controller/tidemill/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pools.tidemill.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: tidemill.dev
  scope: Namespaced
  names:
    kind: Pool
    plural: pools
    singular: pool
    shortNames: [tpl]
    categories: [tidemill]
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Slots
      type: integer
      jsonPath: .spec.slots
    - name: Used
      type: integer
      jsonPath: .status.used
    - name: Waiting
      type: integer
      jsonPath: .status.waiting
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        properties:
          apiVersion:
            type: string
            description: The API group and version.
            enum:
            - tidemill.dev/v1
          kind:
            type: string
            description: The kind of resource.
          metadata:
            type: object
          spec:
            type: object
            properties:
              slots:
                type: integer
                maximum: 1000000
                minimum: 0
                description: How many slots there are. A task takes its `poolSlots` while it has a Job.
            required: [slots]
            description: The pool's size.
          status:
            type: object
            properties:
              used:
                type: integer
                description: The slots that tasks hold.
              waiting:
                type: integer
                description: The slots that queued tasks ask for.
            description: How full it is.
            x-kubernetes-map-type: atomic
        required: [apiVersion, kind, metadata, spec]
        title: Tidemill 0.2.0
        description: A limit on tasks that the workflows of a namespace share. Higher priority goes first, then the older run.
