# Generated from controller/tidemill/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: datasets.tidemill.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: tidemill.dev
  scope: Namespaced
  names:
    kind: Dataset
    plural: datasets
    singular: dataset
    shortNames: [tds]
    categories: [tidemill]
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Version
      type: integer
      jsonPath: .status.version
    - name: Updated
      type: date
      jsonPath: .status.updatedAt
    - name: Fresh
      type: string
      jsonPath: .status.conditions[?(@.type=="Fresh")].status
    - name: URI
      type: string
      jsonPath: .spec.uri
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Producers
      type: string
      jsonPath: .status.producers
      priority: 1
    - name: Consumers
      type: string
      jsonPath: .status.consumers
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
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
              uri:
                type: string
                maxLength: 4096
                description: Where the data is. For people; the operator never opens it.
              description:
                type: string
                maxLength: 4096
                description: What the data is.
              freshness:
                x-kubernetes-int-or-string: true
                pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                minimum: 0
                title: duration
                description: The condition `Fresh` turns false when the last event is older than this.
            description: What the data is.
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: What the condition is about.
                    status:
                      enum: ["True", "False", Unknown]
                      type: string
                      description: Whether it holds.
                    reason:
                      type: string
                      description: Why, in one word.
                    message:
                      type: string
                      description: Why, in full.
                    lastTransitionTime:
                      type: string
                      description: When `status` last changed.
                description: '`Fresh`: the last event is younger than `freshness`.'
              reason:
                type: string
                description: What is wrong, in one word.
              message:
                type: string
                description: The same in full.
              version:
                type: integer
                description: How many events there have been.
              updatedAt:
                type: string
                description: When the last one came.
              producers:
                type: array
                items:
                  type: string
                description: The workflows that have it as an outlet.
              consumers:
                type: array
                items:
                  type: string
                description: The workflows that it triggers.
              subscriptions:
                type: object
                additionalProperties:
                  type: integer
                description: For each consumer's first UID, the version at which it appeared.
              events:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: 'The latest events: at least the last 100. The fields of each: dataset, sequence, key, time, source, logicalDate, wallTime, undated, wholeDay, intervalStart, intervalEnd, output, outputTooLarge, outputText, workflowsVersion, waitingSince, datasetUID.'
              pages:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: 'Older events that a consumer has yet to take. The fields of each: name, first, last, time.'
              keptFor:
                type: object
                additionalProperties:
                  type: string
                description: For the first UID of each consumer that has gone and may be restored, until when every event is kept.
              restored:
                type: object
                properties:
                  uid:
                    type: string
                    description: The UID that the restore gave the Dataset.
                  version:
                    type: integer
                    description: How many events the backup had.
                  time:
                    type: string
                    description: When the operator saw the restore.
                description: Its last restore from a backup.
              dropped:
                type: object
                properties:
                  start:
                    type: string
                    description: The earliest moment that they were about.
                  end:
                    type: string
                    description: The latest.
                  logicalDate:
                    type: string
                    description: The logical date of the newest.
                description: The events that were dropped before a consumer took them.
              earlierDates:
                type: array
                items:
                  type: string
                description: The logical dates of events that are no longer listed, for sensors.
              datesForgottenBefore:
                type: string
                description: Still older dates were dropped.
              identity:
                type: object
                properties:
                  uid:
                    type: string
                    description: The UID that the object was first created with.
                  creationTimestamp:
                    type: string
                    description: When that was.
                  nameGenerated:
                    type: boolean
                    description: It had a `generateName`, which some backup tools drop.
                description: What it was before any restore from a backup.
            description: Its events, and who produces and consumes them.
            x-kubernetes-map-type: atomic
        required: [apiVersion, kind, metadata]
        title: Tidemill 0.2.0
        description: A name for some data. Tasks and outside programs report its updates, and those start other workflows.
