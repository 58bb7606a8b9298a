"""What the engine and the helper pods agree on. It imports nothing, so that a pod starts fast."""

NOT_YET = "tidemill-not-yet:"
# Follows the reason of a "not yet", before what the next check of `quietFor` needs to know.
LISTING = "tidemill-listing:"
# The seconds that `tidemill test` has skipped.
CLOCK_LEAD_VARIABLE = "TIDEMILL_CLOCK_LEAD"
CONNECTION_PREFIX = "TIDEMILL_CONNECTION_"
CHECK_VARIABLE = "TIDEMILL_CHECK"
NOTIFICATION_VARIABLE = "TIDEMILL_NOTIFICATION"
# Ends a failed notification's message, before the places of the URLs that have it, such as "1, 3 of 4".
SENT_TO = "; it has reached URL "

# The settings of the `airflow` runner, as JSON.
AIRFLOW_VARIABLE = "TIDEMILL_AIRFLOW"

# Of the service account token with which a task's pod proves to the server who it is.
STORE_AUDIENCE = "tidemill-store"
# In the server's answer with an archive: the hash of all its bytes.
SHA256_HEADER = "Tidemill-SHA256"

# The containers that move the files of a task whose image may have no Python.
DOWNLOAD_CONTAINER, UPLOAD_CONTAINER = "tidemill-download", "tidemill-upload"
# On such a pod: the exit code of the task's container, which the upload waits for, and the Unix time of telling it.
EXIT_CODE_ANNOTATION = "tidemill.dev/exit-code"

# A large output is printed to the log as base64, in lines that start with this.
OUTPUT_LINE = "tidemill-output:"
OUTPUT_LINE_LENGTH = 4000


TERMINATION_LOG = "/dev/termination-log"


HELPER = ["python3", "-m", "tidemill.pod"]


def is_supervised(command: list[str]) -> bool:
    return command[3:] == [TERMINATION_LOG] and command[2].startswith("trap ")
