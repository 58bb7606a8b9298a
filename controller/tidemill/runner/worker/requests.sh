# Reads the operator's requests, also while a task runs. The runner starts `tm_listen` in the background.
# Grant N is left in the files N.words and N.go, and a newline on descriptor 4 wakes the runner.

tm_listen() {
  tm_term=0 tm_tag= tm_received=0 tm_lines= tm_stored=
  while IFS= read -r tm_line; do
    case $tm_line in
      "hello "*" .") tm_with_words tm_hello ;;
      "") ;;
      "$tm_tag "*" $tm_tag")
        [ "$tm_tag" ] || continue
        tm_line=${tm_line#* }
        tm_line=${tm_line% *}
        case $tm_line in
          [tnrw]" "*)
            printf '%s\n' "$tm_line" >&7 || return
            tm_lines=$((tm_lines + 1))
            ;;
          *) tm_with_words tm_request ;;
        esac
        ;;
      *) tm_garbled ;;
    esac
    [ -z "$tm_broken" ] || return
  done
}

# No word of a request can then be a pattern, a path or an expression.
tm_with_words() {
  case $tm_line in
    *[!-\ .0-9A-Z_a-z]*) tm_garbled ;;
    *) "$1" $tm_line ;;
  esac
}

tm_are_numbers() {
  for tm_word; do
    case $tm_word in "" | *[!0-9]*) return 1 ;; esac
  done
}

tm_garbled() {
  [ -z "$tm_tag" ] || tm_say garbled
  tm_tag=
}

tm_hello() {
  if [ $# != 5 ] || ! tm_are_numbers "$2" "$3"; then
    tm_garbled
  # Two leaders may pick one term, and the first would take a second answer for the worker's last words.
  elif [ "$2" -le $tm_term ]; then
    tm_say fenced $tm_term
  else
    tm_term=$2 tm_tag=$4 tm_stored=
    tm_clock
    [ -s "$tm_state/epoch" ] || echo $(($3 - tm_now)) >"$tm_state/epoch"
    echo $tm_now $tm_term >"$tm_state/heard"
    tm_list $tm_term
  fi
}

tm_request() {
  case $1/$# in
    open/1)
      exec 7>"$tm_state/$((tm_received + 1)).words"
      tm_lines=0
      ;;
    close/8) tm_accept "$@" ;;
    withdraw/3 | stop/3) tm_take_back "$@" ;;
    stored/2) tm_stored="$tm_stored $2.said $2.large $2.stop" ;;
    forget/1)
      (cd "$tm_state" && exec rm -f -- $tm_stored)
      tm_stored=
      echo >&4
      ;;
    dismiss/1)
      true >"$tm_state/dismissed"
      echo >&4
      ;;
    *) tm_garbled ;;
  esac
}

# Notes the id $1 under the number $2, and fails if it is there already.
tm_is_new() {
  eval "tm_ids=\$tm_seen_$2"
  case "$tm_ids " in *" $1 "*) return 1 ;; esac
  eval "tm_seen_$2=\"\$tm_ids \$1\""
  true >"$tm_state/$1.said"
}

# close ID NUMBER LINES WORDS TIMEOUT ON_FAILURE HOW
tm_accept() {
  if [ "$4" != "$tm_lines" ] || ! tm_are_numbers "$3" "$5" "$6"; then
    tm_garbled
    return
  fi
  tm_received=$((tm_received + 1)) tm_lines= tm_how=$8
  # The next grant builds on this one's words, so the runner reads even those of a repeated one.
  tm_is_new "$2" "$3" || tm_how=skip
  echo "$2 $5 $6 $7 $tm_how" >"$tm_state/$tm_received.go" || tm_broken=1
  echo >&4
}

# withdraw|stop ID NUMBER
tm_take_back() {
  tm_file=$tm_state/$2.said
  if ! tm_are_numbers "$3"; then
    tm_garbled
  elif tm_is_new "$2" "$3"; then
    tm_keep withdrawn "$2"
  # The runner deletes the claims of tasks that have ended, so the file is looked at again.
  elif [ -e "$tm_file" ] && [ ! -s "$tm_file" ] && tm_claim "$2" && [ ! -s "$tm_file" ]; then
    tm_keep withdrawn "$2"
  elif [ "$1" = stop ] && [ -e "$tm_file" ]; then
    true >"$tm_state/$2.stop"
    echo >&4
  fi
}
