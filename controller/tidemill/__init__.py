"""Airflow's scheduling as a Kubernetes operator, with no database."""

# The command line and helper pods import this package too, so the SDK loads on first use, and `typing` not at all.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from tidemill.sdk import (
        BuildError,
        Dataset,
        Group,
        Pool,
        Task,
        Workflow,
        airflow,
        bash,
        call,
        command,
        join,
        python,
        run,
        shell,
        task,
        use,
        wait,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import tidemill.sdk

        return getattr(tidemill.sdk, name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "BuildError",
    "Dataset",
    "Group",
    "Pool",
    "Task",
    "Workflow",
    "airflow",
    "bash",
    "call",
    "command",
    "join",
    "python",
    "run",
    "shell",
    "task",
    "use",
    "wait",
]
