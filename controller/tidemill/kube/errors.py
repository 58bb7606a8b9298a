"""How a call to Kubernetes fails."""


class KubeError(Exception):
    """Anything that kept a call from succeeding. Its text is one line for a person."""


class NoCluster(KubeError):
    """There is no usable kubeconfig or service account."""


class NoCredentials(KubeError):
    """The user's plugin, provider or files gave no credentials, so nothing was sent."""


class Unreachable(KubeError):
    """No answer came. A write may or may not have happened."""


class ApiError(KubeError):
    """The API server answered with an error."""

    def __init__(self, code: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after


class NotFound(KubeError):
    """Nothing has the name that the user gave."""
