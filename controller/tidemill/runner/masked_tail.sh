# Runs a script that has Secrets: sh -c THIS MESSAGE_FILE MASKING_AWK COMMAND…
# The kubelet would report the log's end as it is, so this keeps a copy of the end and reports it masked.
# Lower-case names with a prefix leave the task's own variables alone.
tm_awk=$1 tm_copy=$TIDEMILL_OUTPUT.log tm_stopped= tm_tail=
shift

tm_files() {
  if [ -d "$1" ]; then
    for tm_file in "$1"/* "$1"/.[!.]*; do tm_files "$tm_file"; done
  elif [ -r "$1" ]; then
    printf '%s\n' "$1"
  fi
}
tm_mask() {
  TIDEMILL_FILES=$(
    printf '%s\n' "$TIDEMILL_SECRETS" | while read -r tm_path; do
      case $tm_path in /*) tm_files "$tm_path" ;; esac
    done
  ) LC_ALL=C awk "$@" "$tm_awk"
}

if { command -v awk && command -v tee && command -v tail && mkfifo "$tm_copy.1" "$tm_copy.2"; } >/dev/null 2>&1; then
  { trap '' TERM; exec tail -c 16384; } <"$tm_copy.2" >"$tm_copy" &
  tm_tail=$!
  { trap '' TERM; exec tee "$tm_copy.2"; } <"$tm_copy.1" &
  tm_tee=$!
  trap tm_stopped=1 TERM
  ("$@") >"$tm_copy.1" 2>&1
  tm_code=$?
  # A process left behind may keep the pipe open. Only one that was told to stop is waited for.
  { [ "$tm_stopped" ] || { sleep 2 && kill -KILL $tm_tee; }; } >/dev/null 2>&1 &
  until wait $tm_tail || ! kill -0 $tm_tail; do :; done 2>/dev/null
  kill -KILL $! 2>/dev/null
else
  trap : TERM
  ("$@")
  tm_code=$?
fi
trap '' TERM

if [ $tm_code != 0 ] || [ "$tm_stopped" ]; then
  [ "$tm_tail" ] || { : >"$0"; exit $tm_code; }
  # What the task itself wrote as its message comes last. The empty line says that nothing was left out.
  { tm_mask -v size="$(wc -c <"$tm_copy")" <"$tm_copy"; [ -s "$0" ] && tm_mask <"$0"; echo; } >"$tm_copy.masked"
  tail -c 2048 "$tm_copy.masked" >"$0"
elif command -v awk >/dev/null; then
  for tm_output in "$TIDEMILL_OUTPUT" "$0"; do
    [ -s "$tm_output" ] || continue
    tm_found=$(tm_mask -v output=1 <"$tm_output") || exit 1
    [ -z "$tm_found" ] || printf %s "$tm_found" >"$tm_output"
  done
fi
exit $tm_code
