# Runs one task, whose variables, `--` and command are the arguments of `tm_run`, and reports how it ended.

tm_run() {
  tm_clock
  [ -z "${tm_stopped-first}" ] || true >"$tm_state/stopping"
  tm_start=$tm_now tm_told=$tm_now tm_stopped= tm_code=
  # Tasks share /dev/shm and may fill it. So room for the exit code is taken now, and no task begins unrecorded.
  tm_report="begun $tm_id $((tm_start + tm_epoch))"
  if ! { echo >"$tm_state/code" && echo "$tm_report" >>"$tm_state/$tm_id.said"; }; then
    tm_broken=1
    return
  fi
  tm_say "$tm_report"
  tm_mark log $tm_id $((tm_start + tm_epoch))
  if [ $tm_how = python ]; then tm_start_python "$@"; else tm_start_process "$@"; fi
  tm_await
  tm_end_leftovers
  tm_clock
  # The ending is PAST_STOPPING of `transfer.py`.
  [ $tm_code != 0 ] || [ ! -e "$tm_output.past-stopping" ] || { tm_stopped= && true >"$tm_state/stopping"; }
  [ -z "$tm_stopped" ] || tm_code=143
  tm_kills_before=$tm_kills
  tm_count_kills
  tm_send_message
  tm_outcome="$tm_code $((tm_start + tm_epoch)) $((tm_now + tm_epoch)) ${tm_stopped:--} $((tm_kills - tm_kills_before))"
  tm_mark end $tm_id $tm_outcome
  tm_keep result $tm_id $tm_outcome $tm_source $tm_parts
  tm_tidy
}

tm_start_process() {
  {
    # With a handler this shell outlives a signal, and the task gets the default for it.
    trap : $tm_ignored
    # This shell still ignored TERM when the worker sent it.
    [ ! -s "$tm_state/stopping" ] || exit
    while [ "$1" != -- ]; do
      export "$1"
      shift
    done
    shift
    # The shell's own message would name a line of this program.
    command -v -- "$1" >/dev/null || set -- /bin/sh -c 'printf "%s: not found\n" "$0"; exit 127' "$1"
    # A path cannot be a builtin, and so needs no subshell.
    case $1 in /*) "$@" ;; *) (exec "$@") ;; esac </dev/null >&6 2>&1 3>&- 4>&- 6>&- 7>&-
    echo $? >&7
    echo >&4
  } 7<>"$tm_state/code" &
  tm_task=$!
}

# The warm process takes a request from a file. It leaves the exit code in another, as does its parent if it dies.
tm_start_python() {
  printf '%s\0' "$PWD" "$@" >"$tm_state/request" || tm_broken=1
  if [ -z "$tm_warm" ] || [ -e "$tm_state/cold" ] || ! kill -0 $tm_warm; then
    rm -f "$tm_state/cold"
    # Python notes at its start whether its output can seek, so that is a pipe, as each task's will be.
    {
      {
        "$(tm_find_python "$@")" -u -c "$tm_warm_source" "$tm_state" 2>&1 4>&-
        echo $? >"$tm_state/cold"
        echo >&4
      } | wc -c
    } </dev/null >/dev/null 3>&- 6>&- &
    tm_warm=$!
  else
    echo 1<>"$tm_state/python"
  fi
  tm_task=$tm_warm
}

# The task may have a PATH of its own.
tm_find_python() {
  for tm_word; do
    case $tm_word in --) break ;; PATH=*) PATH=${tm_word#*=} ;; esac
  done
  command -v python3 || echo /nowhere/python3
}

tm_await() {
  until [ "$tm_code" ]; do
    read -r tm_rest <&4
    tm_read_code || tm_check_parent
    [ "$tm_code" ] || tm_stop_if_due
  done
  [ $tm_how = python ] || wait $tm_task
}

tm_read_code() {
  read -r tm_code <"$tm_state/code" && [ "$tm_code" ]
}

# The process that is to leave the exit code may have been killed.
tm_check_parent() {
  tm_code=
  if [ $tm_how = python ] && [ -s "$tm_state/cold" ]; then
    read -r tm_code <"$tm_state/cold"
    [ $tm_code != 0 ] || tm_code=1
    [ $tm_code != 127 ] || echo "python3: not found" >&6
    [ $tm_code = 127 ] || echo "tidemill: the Python process that this task forks from has ended" >&6
  elif ! kill -0 $tm_task; then
    tm_read_code || tm_code=137
  fi
}

tm_stop_if_due() {
  tm_clock
  if [ "$tm_stopped" ]; then
    [ $tm_now -ge $tm_kill_at ] || return
    kill -KILL $tm_task
    wait $tm_task
    tm_code=137
    return
  elif [ -e "$tm_state/$tm_id.stop" ]; then
    tm_stopped=asked
  elif [ $tm_timeout != 0 ] && [ $((tm_now - tm_start)) -ge $((tm_timeout * 100)) ]; then
    tm_stopped=timeout
  elif [ -e "$tm_state/ending" ]; then
    tm_stopped=ending
  else
    # The mark of the task's start may have been rotated away by the time that the log is read.
    [ $((tm_now - tm_told)) -lt 500 ] || { tm_told=$tm_now && tm_say running $tm_id $((tm_start + tm_epoch)); }
    return
  fi
  tm_kill_at=$((tm_now + tm_grace * 100))
  echo >"$tm_state/stopping"
  # The worker's own processes ignore it.
  kill -TERM -1
}

# Process 1 inherits what a task leaves, and then the children of each that is killed.
tm_end_leftovers() {
  tm_rounds=0
  while
    read -r tm_orphans </proc/1/task/1/children
    [ "$tm_orphans" != $$ ]
  do
    tm_clock
    tm_rounds=$((tm_rounds + 1))
    # Those of a stopped task have the rest of the grace period.
    if [ "$tm_stopped" ] && [ $tm_now -lt $tm_kill_at ]; then
      sleep 0.1 || sleep 1
      continue
    fi
    for tm_orphan in $tm_orphans; do [ $tm_orphan = $$ ] || kill -KILL $tm_orphan; done
    [ $tm_rounds -lt 50 ] || sleep 0.01 || sleep 1
  done
}

tm_count_kills() {
  [ "$tm_memory_events" ] || return
  while read -r tm_word tm_rest; do
    [ "$tm_word" != oom_kill ] || { tm_kills=$tm_rest && break; }
  done <"$tm_memory_events"
}

# What the kubelet would report as the container's termination message.
tm_send_message() {
  tm_source=none tm_parts=0
  if [ $tm_code = 0 ] && [ -f "$tm_output" ] && [ -s "$tm_output" ]; then
    tm_send_output
  elif [ $tm_code != 0 ] && [ $tm_on_failure = withheld ]; then
    tm_source=withheld
  elif [ -s "$tm_message" ]; then
    tm_send_parts message $(tail -c 4096 "$tm_message" | base64 -w 760)
  elif [ $tm_code != 0 ] && [ $tm_on_failure = masked ]; then
    tm_source=withheld
  elif [ $tm_code != 0 ] && [ $tm_on_failure = log ]; then
    tm_close_log
    tm_send_parts log $(base64 -w 760 <"$tm_state/tail")
  fi
}

tm_send_output() {
  tm_parts=$(($(wc -c <"$tm_output")))
  if [ $tm_parts -gt $tm_most_output ]; then
    tm_source=large
    return
  elif [ $tm_parts -gt 8192 ]; then
    true >"$tm_state/$tm_id.large"
    tm_has_large=1
  fi
  if tm_text=$(base64 -w 760 <"$tm_output"); then tm_send_parts output $tm_text; else tm_code=1 tm_parts=0; fi
}

tm_send_parts() {
  tm_source=$1 tm_parts=0
  shift
  for tm_text; do
    tm_keep part $tm_id $tm_parts $tm_text
    tm_parts=$((tm_parts + 1))
  done
}

# The newline puts the mark on a line of its own, which the container runtime never cuts.
tm_mark() {
  [ "$tm_tee" ] || tm_open_log
  printf '\n%s %s .\n' "$tm_prefix" "$*" >&6 && return
  # A task has killed the process that copies the log.
  tm_close_log
  tm_open_log
  printf '\n%s %s .\n' "$tm_prefix" "$*" >&6
}

# One copy of the log serves many tasks, since only a failure needs its end.
tm_open_log() {
  tail -c 4096 <"$tm_state/copy" >"$tm_state/tail" 3>&- 4>&- &
  tm_tail=$!
  tee "$tm_state/copy" <"$tm_state/log" 3>&- 4>&- &
  tm_tee=$!
  exec 6>"$tm_state/log"
}

tm_close_log() {
  exec 6>&-
  [ -z "$tm_tee" ] || wait $tm_tee $tm_tail
  tm_tee=
}

tm_tidy() {
  [ ! -s "$tm_message" ] || true >"$tm_message"
  set -- "$tm_output"*
  if [ -e "$1" ] || [ -L "$1" ]; then rm -rf -- "$@" || tm_broken=1; fi
  [ "$tm_scratch" ] || return
  for tm_folder in "$tm_scratch/work" "$tm_scratch/tmp"; do
    for tm_file in "$tm_folder"/* "$tm_folder"/.[!.]* "$tm_folder"/..?*; do
      if [ -e "$tm_file" ] || [ -L "$tm_file" ] || [ ! -w "$tm_folder" ]; then
        tm_make_folders
        return
      fi
    done
  done
  # A task may have put another folder in the place of its own.
  [ -z "$tm_working_folder" ] || [ . -ef "$tm_working_folder" ] || tm_make_folders
}

# The working folder, unless the pod names one, and TMPDIR.
tm_make_folders() {
  rm -rf "$tm_scratch" || { chmod -R u+rwx "$tm_scratch" && rm -rf "$tm_scratch"; }
  mkdir -m 700 "$tm_scratch" "$tm_scratch/work" "$tm_scratch/tmp" || tm_broken=1
  [ -z "$tm_working_folder" ] || cd "$tm_working_folder"
  unset OLDPWD
}
