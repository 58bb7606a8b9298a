"""The fixed limits that docs/limits.md lists.

Helper pods read some of them, so this module imports no library. A step is the unit of work that
`engine/common/metering.py` counts.
"""

from datetime import timedelta

from tidemill.runner import python_values

_KIB, _MIB = 2**10, 2**20

# Kubernetes' and Linux's own
# etcd refuses a larger request.
MAX_OBJECT_BYTES = 1536 * _KIB
# Plain `kubectl apply` copies the whole object into an annotation.
MAX_ANNOTATIONS_BYTES = 256 * _KIB
# Linux starts no process with a larger argument or environment variable.
MAX_ARGUMENT_BYTES = 128 * _KIB
# The kubelet keeps this much of a container's termination message.
MAX_TERMINATION_MESSAGE_BYTES = 4 * _KIB

# Manifests
MAX_FILE_BYTES = 16 * _MIB
MAX_FILE_VALUES = 2_000_000
MAX_MANIFEST_DEPTH = 100
MAX_TASKS = 5_000
MAX_GROUPS = 1000
MAX_TEMPLATES = 500
MAX_PARAMS = 500
MAX_TEXT_LENGTH = 120_000
MAX_COMPILE_STEPS = 8_000_000
MAX_PROBLEMS = 1000
MAX_DURATION_SECONDS = 100 * 365 * 86_400
MAX_PATTERN_BYTES = 1 * _MIB

# Templates
MAX_RENDER_STEPS = 400_000
MAX_RENDER_BYTES = 2 * _MIB
MAX_RENDER_DEPTH = 64
MAX_RENDER_ITEMS = 100_000
MAX_INTEGER_BITS = 1024
MAX_MACRO_DEPTH = 32
MAX_JOB_STEPS = 1_000_000
MAX_RECURRING_STEPS = 2_000_000
MAX_NOTIFICATION_STEPS = 1_000_000

# Runs
STEPS_PER_PASS = 400_000
# The parameters reach the container as one environment variable.
MAX_PARAMS_BYTES = 100_000
# RE2 never backtracks, but at worst it tries each of a pattern's instructions on each character.
MAX_MATCH_WORK = 50_000_000
# The values in one ControllerRevision. A run's variables must fit in one, and so must the items of a `forEach`.
MAX_REVISION_BYTES = 900_000
MAX_REQUESTS = 1000
# The record of who acted on a run, a workflow or a backfill.
MAX_ACTS = 30
MAX_NOTE_LENGTH = 500
MAX_USER_LENGTH = 512
# The admission policy compares each of them with each of the user's own.
MAX_SIGNED_GROUPS = 300
MAX_FOR_EACH_ITEMS = 10_000
MAX_INSTANCES = 100_000
# More active attempts than this would not fit in a run's status.
MAX_ACTIVE_ATTEMPTS = 4000
# More child runs than this would not fit in the status beside the results of the rest of a `forEach`.
MAX_CHILD_RUNS = 1000
MAX_CHILD_RUN_DEPTH = 5
# For one pod, and for a run.
MAX_WORKERS = 256
MAX_STATUS_BYTES = 1 * _MIB
# Each message about a task is kept in the run's status. The first limit is for one event of one rule.
MAX_MESSAGES_PER_EVENT = 20
MAX_TASK_MESSAGES = 100
MAX_MESSAGE_LENGTH = 4000

# Tasks
MAX_OUTPUT_BYTES = 256 * _KIB
MAX_RUN_OUTPUT_BYTES = 64 * _MIB
# For an output or an item. The Python runner holds the figure, since it travels in the Job and can import nothing.
MAX_VALUE_DEPTH = python_values.MAX_DEPTH
MAX_DISRUPTIONS = 5
MAX_CHECK_SECONDS = 300
# A check that began before the sensor's timeout may finish, since a late yes is still a yes.
LAST_CHECK_GRACE = timedelta(seconds=90)
# In one namespace.
MAX_CHECKERS = 20
# In one checker. The second is for checks that were slow the last time.
MAX_CHECKS_AT_ONCE, MAX_SLOW_CHECKS_AT_ONCE = 200, 150
# When a checker is replaced, and until when one that has read Secrets takes new sensors.
CHECKER_LIFE, FRESH_CHECKER = timedelta(minutes=5), timedelta(minutes=1)
MAX_GLOB_ALTERNATIVES = 1000
# What one pod of an `airflow` task leaves for the next, in the status and in the store.
MAX_RESUME_STATE_BYTES = 500
MAX_STORED_STATE_BYTES = 16 * _MIB
MAX_CALLBACK_PODS = 16
MAX_WAITING_CALLBACKS = 1000

# Datasets and history
MAX_DATASET_EVENTS = 50_000
# For one run's list of events, and for a Workflow's outbox of runs.
MAX_RUN_EVENTS_BYTES = 250_000
MAX_DATASET_DATES = 2000
MAX_EVENT_OUTPUT_BYTES = 1 * _KIB
MAX_EVENT_TEXT_BYTES = 4 * _KIB
MAX_BACKFILL_INTERVALS = 100_000
MAX_TRACKED_UNFINISHED_RUNS = 2000
MAX_HISTORY_SPANS = 10_000
MAX_HISTORY_DATES = 2000
# What pruning leaves in the cluster while it waits for the store. Each pass over a Workflow walks all its runs.
MAX_UNSTORED_RUNS = 1000
MAX_UNSTORED_BYTES = 16 * _MIB
# With the default maxFinishedJobs, this stays below the 12,500 finished pods at which Kubernetes deletes some itself.
MAX_UNSTORED_JOBS = 5000

# The server
MAX_SERVER_REQUESTS = 24
MAX_NAMESPACE_REQUESTS = 8
MAX_WAITING_REQUESTS = 100
MAX_REQUEST_WAIT_SECONDS = 10
MAX_STALLED_SECONDS = 30
MAX_PAGE_RUNS = 500
MAX_SEARCH_TEXT_BYTES = 1000
MAX_SEARCH_RUNS = 50
MAX_SEARCH_MATCHES = 100_000
MAX_SEARCH_BYTES = 16 * 1024 * _MIB
MAX_MATCH_CONTEXT_BYTES = 2000
KEY_LIFETIME_SECONDS = 600
MAX_FOLLOWED_LOGS = 1000
MAX_UNREADABLE_LOG_SECONDS = 600
# Of deleted runs and pods that wait for the store.
MAX_DELETED_BYTES = 32 * _MIB

# Code, environments and files
MAX_CODE_BYTES = 64 * _MIB
MAX_CODE_FILES = 20_000
# Of one attempt, and so of an environment.
MAX_FILES_BYTES = 100 * 1024 * _MIB
MAX_LISTING_BYTES = 16 * _MIB
# What an archive that is not empty takes of the quota, since it takes two blocks of a volume.
LEAST_ARCHIVE_BYTES = 8 * _KIB
# Uploads leave a tenth of a volume to runs and logs, but no more than this.
MOST_SPARED_BYTES = 1024 * _MIB
# What an upload must send within each MAX_STALLED_SECONDS.
LEAST_PROGRESS_BYTES = 256 * _KIB
ABANDONED_UPLOAD_SECONDS = 90

# Connecting
# A person may be logging in with a browser.
MAX_EXEC_PLUGIN_SECONDS = 300
# As many as kubectl makes.
MAX_COMMAND_RETRIES = 10
MAX_RETRY_AFTER_SECONDS = 60
