apiVersion: v2
name: tidemill
description: Airflow's scheduling as a Kubernetes operator, with no database
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [workflow, scheduler, dag, airflow, operator]
