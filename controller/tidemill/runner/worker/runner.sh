# Runs the grants in the order of their arrival. Its arguments are those of `init.sh`, less its own text.

tm_warm_source=$5
unset TIDEMILL_WORKER_SECRET
# Tasks share this process group, and get back the default for each signal.
tm_ignored="TERM HUP USR1 USR2 PIPE XFSZ"
trap '' $tm_ignored
tm_broken= tm_tee= tm_warm= tm_has_large= tm_epoch= tm_trash= tm_weight=0 tm_size= tm_kills=0
tm_newline=$(printf '\n.')
tm_newline=${tm_newline%.}

# All news comes as a newline on descriptor 4, and so does each second. A signal would not do: bash can lose an exit
# code if one ends its `wait`, and BusyBox can cut a `read` short.
tm_prepare() {
  exec 4<>"$tm_state/wake"
  {
    tm_listen
    true >"$tm_state/deaf"
    echo >&4
  } <&5 >/dev/null &
  exec 5<&-
  while sleep 1; echo >&4; do :; done >/dev/null 3>&- &

  tm_memory_events=
  for tm_file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
    [ ! -r $tm_file ] || tm_memory_events=$tm_file
  done
  tm_count_kills

  tm_scratch= tm_working_folder=
  # /tmp may be a volume that other pods have too.
  read -r tm_rest </proc/sys/kernel/random/uuid
  tm_folder=${TMPDIR:-/tmp}/tidemill-${tm_rest%%-*}
  mkdir -m 700 "$tm_folder" || return
  tm_scratch=$tm_folder
  [ "$PWD" != / ] || tm_working_folder=$tm_folder/work
  export TMPDIR="$tm_folder/tmp"
  tm_make_folders
}

# Fails once the worker is to end.
tm_await_grant() {
  tm_idle_since=
  until [ -e "$tm_state/ending" ] || [ -e "$tm_state/dismissed" ] || [ "$tm_broken" ]; do
    [ -s "$tm_state/$tm_next.go" ] && tm_has_room && return
    [ ! -e "$tm_state/deaf" ] || { tm_broken=1 && break; }
    tm_clock
    : ${tm_idle_since:=$tm_now}
    read -r tm_heard tm_rest <"$tm_state/heard" && [ $tm_heard -gt $tm_idle_since ] && tm_idle_since=$tm_heard
    [ $((tm_now - tm_idle_since)) -lt $((tm_patience * 100)) ] || break
    read -r tm_rest <&4
  done
  return 1
}

# Large outputs wait in memory until they are stored.
tm_has_room() {
  [ "$tm_has_large" ] || return 0
  set -- "$tm_state"/*.large
  [ -e "$1" ] || tm_has_large=
  [ $# -lt 32 ]
}

# Each `eval` is given only fixed text and numbers. The values stay in variables.
tm_read_words() {
  tm_value= tm_text= tm_pieces=0
  while IFS= read -r tm_line; do
    tm_rest=${tm_line#??}
    case $tm_line in
      t*) tm_text=$tm_text$tm_rest ;;
      n*) tm_text=$tm_text$tm_newline$tm_rest ;;
      r*) tm_are_numbers "$tm_rest" && eval "tm_text=\$tm_text\$TIDEMILL_REFERENCE_$tm_rest" ;;
      w*)
        tm_are_numbers "$tm_rest" && eval "tm_word_$tm_rest=\$tm_value\$tm_text"
        tm_value= tm_text=
        ;;
    esac
    # Adding each line to the whole would take quadratic time.
    [ $(((tm_pieces += 1) % 256)) != 0 ] || tm_value=$tm_value$tm_text tm_text=
  done <"$tm_state/$tm_next.words"
}

tm_take_grant() {
  read -r tm_id tm_count tm_timeout tm_on_failure tm_how <"$tm_state/$tm_next.go"
  [ "$tm_epoch" ] || read -r tm_epoch <"$tm_state/epoch"
  tm_read_words
  if [ $tm_count != "$tm_size" ]; then
    tm_size=0 tm_words=
    while [ $tm_size -lt $tm_count ]; do tm_words="$tm_words \"\$tm_word_$((tm_size += 1))\""; done
  fi
  tm_trash="$tm_trash $tm_next.words $tm_next.go" tm_weight=$((tm_weight + tm_pieces + 1))
  [ $tm_how != skip ] || return
  tm_claim $tm_id && eval "tm_run $tm_words"
  tm_trash="$tm_trash $tm_id.claim"
}

tm_prepare
tm_next=1
while tm_await_grant; do
  tm_take_grant
  tm_next=$((tm_next + 1))
  if [ $tm_weight -gt 1000 ]; then
    (cd "$tm_state" && exec rm -f -- $tm_trash)
    tm_trash= tm_weight=0
  fi
done
tm_close_log
[ -z "$tm_scratch" ] || rm -rf "$tm_scratch"
[ -z "$tm_broken" ]
