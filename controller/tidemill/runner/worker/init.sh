# Process 1 of a worker: sh -c THIS MESSAGE_FILE OUTPUT_FILE GRACE PATIENCE MOST_OUTPUT RUNNER WARM_PYTHON
# It hears the pod's stop signal, inherits what tasks leave running, and has the last word.

tm_unfit() {
  echo "a worker $*" >"$tm_message"
  exit 1
}

tm_end() {
  tm_ending=1
  true >"$tm_state/ending"
  echo 1<>"$tm_state/wake"
}

[ $$ = 1 ] || tm_unfit must be process 1 of its container
[ -r /proc/1/task/1/children ] || tm_unfit needs /proc/1/task/1/children, which this kernel lacks
for tm_program in mkdir mkfifo rm setsid sleep tail tee wc base64; do
  command -v $tm_program >/dev/null || tm_unfit "needs $tm_program, which the image lacks"
done
{ mkdir -m 700 "$tm_state" && mkfifo "$tm_state/wake" "$tm_state/python" "$tm_state/log" "$tm_state/copy"; } ||
  tm_unfit "cannot make files in $tm_state"

exec 3>&2 5<&0 2>/dev/null
# In a session of its own, a task's `kill 0` does not pass for the pod's stop signal.
setsid /bin/sh -c "$5" "$0" "$1" "$2" "$3" "$4" "$6" &
tm_runner=$! tm_ending=
# An image's STOPSIGNAL may be any of these. 37 is systemd's.
for tm_signal in TERM INT QUIT HUP USR1 USR2 WINCH 37; do command trap tm_end $tm_signal; done
while
  wait $tm_runner
  tm_code=$?
  kill -0 $tm_runner
do :; done

trap '' TERM INT QUIT HUP USR1 USR2 WINCH
kill -KILL -1
# The log may have been rotated, so its end says again all that has not been stored.
read -r tm_heard tm_term <"$tm_state/heard"
tm_list "${tm_term:-0}"
[ -z "$tm_ending" ] || exit 143
exit $tm_code
