# masking.py for images without Python. It prints its input masked, or with output=1 says which secret is in it.
# Names between two @ are that module's constants.

function decoded(text,  code, byte) {
  while (match(text, /%[0-9A-Fa-f][0-9A-Fa-f]/)) {
    code = substr(text, RSTART, 3)
    byte = bytes[tolower(code)]
    gsub(code, byte == "&" ? "\\&" : byte == "\\" ? "" : byte, text)
  }
  return text
}

# The same for a text however it is escaped, quoted or percent-encoded.
function plain(text) {
  text = decoded(text)
  gsub(/[\\"']/, "", text)
  gsub(/[+]/, " ", text)
  return text
}

function words(text) {
  gsub(/[^A-Za-z0-9\200-\377]+/, " ", text)
  return " " text " "
}

function add(part, name, credential,  key) {
  if (length(part) < (credential ? @SHORTEST_CREDENTIAL@ : @SHORTEST_VALUE@) || tolower(part) ~ /@NO_SECRET@/) return
  key = tolower(name)
  sub(/.*\//, "", key)
  if (output && !credential && (length(part) < @SHORTEST_IN_WORD@ || key ~ /@ADDRESS_NAME@/)) return
  if (length(part) >= @SHORTEST_IN_WORD@) literal[part] = name
  part = plain(part)
  if (length(part) >= @SHORTEST_IN_WORD@ || part !~ /[A-Za-z0-9]/ && length(part) > 3) anywhere[part] = name
  else if (part ~ /[A-Za-z0-9]/) {
    part = words(part)
    gsub(/  +/, " ", part)
    whole[part] = name
  }
}

function add_line(line, name, credential,  rest, count, each, pieces, at, password, ats, last) {
  gsub(/^[ \t]+|[ \t]+$/, "", line)
  add(line, name, credential)
  for (rest = line; match(tolower(rest), /@CREDENTIAL_NAME@["']? *[=:] */); ) {
    rest = substr(rest, RSTART + RLENGTH)
    if (match(rest, /^"[^"]*/) || match(rest, /^'[^']*/)) add(substr(rest, 2, RLENGTH - 1), name, 1)
    else if (match(rest, /^[^ \t"'&;,]+/)) add(substr(rest, 1, RLENGTH), name, 1)
  }
  count = split(line, pieces, "://")
  for (each = 1; each <= count; each++) {
    if (!match(pieces[each], /^[^:\/" \t]*:[^ \t]*@/)) continue
    password = substr(pieces[each], 1, RLENGTH)
    last = split(substr(password, index(password, ":") + 1), ats, "@")
    for (at = 1; at < last; at++) add(password = (at > 1 ? password "@" : "") ats[at], name, 1)
  }
  if (count > 1)
    for (each = split(line, pieces, /[^A-Za-z0-9]+/); each; each--)
      if (length(pieces[each]) >= @SHORTEST_TOKEN@) add(pieces[each], name, 1)
}

function add_value(value, name,  lines, count, each) {
  gsub(/\357\273\277|^[ \t\r\n]+|[ \t\r\n]+$/, "", value)
  count = split(value, lines, /[\r\n]+/)
  for (each = 1; each <= count; each++)
    add_line(lines[each], name, count == 1 && tolower(name) ~ /@CREDENTIAL_NAME@$/)
}

# The variable or file whose value the text holds.
function holder(text,  part) {
  for (part in literal) if (index(text, part)) return literal[part]
  text = plain(text)
  for (part in anywhere) if (index(text, part)) return anywhere[part]
  text = words(text)
  for (part in whole) if (index(text, part)) return whole[part]
  return ""
}

# A secret in another spelling takes its whole word with it, or if it spans words, its line.
function hidden(line,  part, longest, at, count, each, pieces) {
  if (holder(line) == "") return line
  do {
    longest = ""
    for (part in literal) if (length(part) > length(longest) && index(line, part)) longest = part
    at = longest == "" ? 0 : index(line, longest)
    if (at) line = substr(line, 1, at - 1) "***" substr(line, at + length(longest))
  } while (at)
  count = split(line, pieces, /[ ]/)
  line = ""
  for (each = 1; each <= count; each++)
    line = line (each > 1 ? " " : "") (holder(pieces[each]) == "" ? pieces[each] : "***")
  return holder(line) == "" ? line : "***"
}

BEGIN {
  for (each = 1; each < 256; each++) bytes[sprintf("%%%02x", each)] = sprintf("%c", each)
  for (variable in ENVIRON) {
    name = variable
    if (sub(/^@COPY_PREFIX@[0-9]+_/, "", name) || index("\n" ENVIRON["@SECRETS_VARIABLE@"] "\n", "\n" name "\n"))
      add_value(ENVIRON[variable], name)
  }
  for (each = split(ENVIRON["TIDEMILL_FILES"], files, "\n"); each; each--) {
    for (value = ""; (getline line < files[each]) > 0; ) value = value line "\n"
    close(files[each])
    add_value(value, files[each])
  }
}

output {
  if (found == "") found = holder($0)
  next
}

# The first line of a copy that is full may start in the middle of a secret.
NR > 1 || size + 0 < 16384 { kept[NR % 20] = $0 }

END {
  if (found != "") print "@SECRET_OUTPUT@" found
  for (each = NR > 19 ? NR - 19 : 1; each <= NR; each++) if ((each % 20) in kept) print hidden(kept[each % 20])
}
