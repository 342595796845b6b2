# Turns one --help into a man page. Variables: name, such as farside-run, and version.

# `text` as roff prints it literally.
function literal(text,    result, i, c) {
  result = "\\&"
  for (i = 1; i <= length(text); i++) {
    c = substr(text, i, 1)
    result = result (c in escape ? escape[c] : c)
  }
  return result
}

function begin_section(title, new_kind) {
  if (kind == "examples") print ".fi"
  kind = new_kind
  print ".SH " title
}

# A line of a list: a term, and its meaning from MEANING_COLUMN on or, if `continued`, on the next line.
function entry(line, continued,    term, meaning, flags) {
  term = substr(line, 3)
  if (match(term, /  +/)) {
    meaning = substr(term, RSTART + RLENGTH)
    term = substr(term, 1, RSTART - 1)
  } else if (!continued && substr(line, MEANING_COLUMN - 1, 1) == " ") {
    meaning = substr(line, MEANING_COLUMN)
    term = substr(line, 3, MEANING_COLUMN - 4)
  }
  print ".TP"
  if (kind == "commands") {
    print "\\fB" literal(name "-" term) "\\fR(1)"
  } else {
    flags = term
    sub(/ .*/, "", flags)
    term = substr(term, length(flags) + 1)
    gsub(/,/, ", ", flags)
    # A long list of choices may be broken after each comma.
    term = literal(term)
    gsub(/,/, ",\\:", term)
    print "\\fB" literal(flags) "\\fR" term
  }
  if (meaning != "") print literal(meaning)
}

BEGIN {
  MEANING_COLUMN = 31
  escape["\\"] = "\\e"; escape["-"] = "\\-"; escape["'"] = "\\(aq"; escape["\""] = "\\(dq"
  escape["`"] = "\\(ga"; escape["^"] = "\\(ha"; escape["~"] = "\\(ti"
  print ".TH " toupper(name) " 1 \"\" \"Farside " version "\" \"Farside Manual\""
  print ".nh"
  print ".ad l"
}

pending != "" {
  entry(pending, $0 ~ /^   /)
  pending = ""
}

NR == 1 {
  sub(/^Farside: /, "")
  begin_section("NAME", "text")
  print name " \\- " substr(literal($0), 3)
  next
}

/^ *$/ {
  after_blank = 1
  next
}

/^Usage: / {
  begin_section("SYNOPSIS", "text")
  print literal(substr($0, 8))
  next
}

/^Example.*:$/ {
  begin_section("EXAMPLES", "examples")
  if ($0 !~ /^Examples?:$/) print literal($0)
  print ".nf"
  next
}

/^Subcommands:$/ {
  begin_section("COMMANDS", "commands")
  next
}

/^[A-Z][A-Za-z ]*:$/ {
  sub(/:$/, "")
  begin_section($0 == "Positionals" ? "ARGUMENTS" : toupper($0), "list")
  next
}

{
  if (kind == "examples") {
    sub(/^  /, "")
    print literal($0)
  } else if (kind != "text" && /^  [^ ]/) {
    pending = $0
  } else {
    if (/^[^ ]/ && after_blank) print ".PP"
    sub(/^ +/, "")
    print literal($0)
  }
  after_blank = 0
}

END {
  if (pending != "") entry(pending, 0)
  if (name == "farside") exit
  begin_section("SEE ALSO", "text")
  print "\\fBfarside\\fR(1)"
}
