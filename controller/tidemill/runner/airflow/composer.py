"""What Cloud Composer's workers have, and a pod does without."""

from __future__ import annotations

import os
from typing import Any

COMPOSERS_KUBECONFIG = "/home/airflow/composer_kube_config"


def use_own_cluster(task: Any) -> None:
    """That file names the cluster of the worker itself, which a pod reaches with no file."""
    if getattr(task, "config_file", None) == COMPOSERS_KUBECONFIG and not os.path.exists(COMPOSERS_KUBECONFIG):
        task.config_file, task.in_cluster = None, True
