# Generated from controller/tidemill/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: storekeys.store.tidemill.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: store.tidemill.dev
  scope: Namespaced
  names:
    kind: StoreKey
    plural: storekeys
    singular: storekey
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          apiVersion:
            type: string
            description: The API group and version.
            enum:
            - store.tidemill.dev/v1
          kind:
            type: string
            description: The kind of resource.
          metadata:
            type: object
          spec:
            type: object
            properties:
              service:
                type: object
                properties:
                  namespace:
                    type: string
                    description: The Service's namespace.
                  name:
                    type: string
                    description: Its name.
                  port:
                    type: string
                    description: The name of its port.
                required: [namespace, name, port]
                description: Where the server answers.
              keys:
                type: array
                items:
                  type: object
                  properties:
                    value:
                      type: string
                      description: Random text.
                    expiresAt:
                      type: string
                      description: When the server stops accepting it.
                  required: [value, expiresAt]
                description: The newest first. A client uses that one.
            required: [service, keys]
            description: The address and the keys.
        required: [apiVersion, kind, metadata, spec]
        title: Tidemill 0.2.0
        description: Written by Tidemill's server. Whoever may read `runs` may read the namespace's stored runs, and with `logs` its logs, code and files. `rerun` brings a pruned run back, and `deploy` uploads code and keeps environments.
