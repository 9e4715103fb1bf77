# Generated from the models by `python -m hypersweep_operator.api.crd`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sweepjournals.hypersweep.dev
spec:
  group: hypersweep.dev
  scope: Namespaced
  names:
    kind: SweepJournal
    listKind: SweepJournalList
    singular: sweepjournal
    plural: sweepjournals
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Sweep
      type: string
      jsonPath: .spec.sweep
    - name: Page
      type: integer
      jsonPath: .spec.page
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A page of a HyperSweep's history. Only the operator writes it.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: One page of records.
            type: object
            x-kubernetes-preserve-unknown-fields: true
            required:
            - sweep
            - page
            properties:
              sweep:
                description: The sweep that this page belongs to.
                type: string
              page:
                description: The page's place in the journal.
                type: integer
                minimum: 0
              records:
                description: The records, in the order in which they were written.
                type: string
