# What the worker's three programs start with. `worker_protocol.py` is the other end of what they read and say.
# Lower-case names with a prefix leave the tasks' own variables alone.
tm_message=$0 tm_output=$1 tm_grace=$2 tm_patience=$3 tm_most_output=$4
tm_prefix=tidemill-worker:$TIDEMILL_WORKER_SECRET
# ID.said holds the reports about a grant, from its arrival until it is forgotten.
tm_state=${tm_output%/*}/.tidemill-worker

tm_say() {
  printf '%s %s .\n' "$tm_prefix" "$*" >&3
}

# A report is kept before it is said, so that no listing can miss it.
tm_keep() {
  printf '%s\n' "$*" >>"$tm_state/$2.said" || tm_broken=1
  tm_say "$@"
}

tm_list() {
  tm_say listing
  for tm_file in "$tm_state"/*.said; do
    [ -e "$tm_file" ] || break
    while read -r tm_report; do tm_say "$tm_report"; done <"$tm_file"
    tm_file=${tm_file##*/}
    tm_say holds "${tm_file%.said}"
  done
  tm_say listed "$1"
}

# Whoever makes this file decides whether the task begins or is withdrawn.
tm_claim() {
  set -C
  true >"$tm_state/$1.claim"
  tm_claimed=$?
  set +C
  return $tm_claimed
}

# Hundredths of a second since the node started. `date` would cost a process.
tm_clock() {
  read -r tm_now tm_rest </proc/uptime
  tm_now=$((${tm_now%.*} * 100 + 1${tm_now#*.} - 100))
}
