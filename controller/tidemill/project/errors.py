"""How work on a project fails."""


class ProjectError(Exception):
    """The project cannot be read, packed or deployed. The text gives the cure."""


class TooLarge(ProjectError):
    pass
