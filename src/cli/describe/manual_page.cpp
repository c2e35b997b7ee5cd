#include "cli/describe/describe.h"

namespace weir::cli {
namespace {

constexpr std::string_view kHead = R"(.TH WEIR 1 "" "weir {}" "User Commands"
.nh
.ad l
.SH NAME
weir \- {}
.SH SYNOPSIS
.B weir
.I command
.RI [ options ]
.SH DESCRIPTION
Weir is an MQTT broker that filters subscriptions by content, delivers by deadline, and runs streaming SQL.
Data goes to standard output, as a table on a terminal and as JSON lines otherwise.
All else goes to standard error.
Every command takes
.BR \-\-help .
.SH COMMANDS
)";

constexpr std::string_view kTail = R"(.SH EXIT STATUS
.TP
.B 0
Done.
.TP
.B 1
Failed while running.
.TP
.B 2
Bad usage, configuration or SQL.
.SH ENVIRONMENT
.TP
.B WEIR_TOKEN
The API token, unless a data folder is given.
.TP
.B WEIR_MQTT_PASSWORD
The MQTT clients' password.
.TP
.B WEIR_HISTORY
The SQL shell's history file, in place of ~/.weir_history.
If it is empty, none is kept.
.SH FILES
The Debian package's service uses these.
.TP
.IR /etc/weir/weir.toml ", " /etc/weir/rules.sql
The configuration and the rules.
.TP
.I /var/lib/weir
The data folder.
.SH SEE ALSO
The manual, which starts at README.md in share/doc/weir.
)";

// So that it prints as it is, and can be pasted into a shell.
std::string escaped(std::string_view text) {
  std::string out = "\\&";
  for (const char c : text) {
    switch (c) {
      case '\\': out += "\\e"; break;
      case '-': out += "\\-"; break;
      case '\'': out += "\\(aq"; break;
      case '"': out += "\\(dq"; break;
      case '`': out += "\\(ga"; break;
      case '\n': out += "\n\\&"; break;
      default: out += c;
    }
  }
  return out;
}

std::string heading_of(const Option& option) {
  std::string heading;
  bool is_flag = false;
  for (const std::string& name : spellings(option)) {
    is_flag = name.starts_with('-');
    heading += fmt::format("{}\\f{}{}\\fR", heading.empty() ? "" : ", ", is_flag ? 'B' : 'I', escaped(name));
  }
  return heading + (is_flag && takes_value(option) ? " \\fIvalue\\fR" : "");
}

void add_sections(std::string& page, const std::string& parent, const std::vector<Command>& commands) {
  for (const Command& command : commands) {
    const std::string path = parent + " " + command.name;
    page += fmt::format(".SS {}\n{}.\n", escaped(path), escaped(command.summary));
    for (const Option& option : command.options) {
      page += fmt::format(".TP\n{}\n{}{}.\n", heading_of(option), escaped(option.help),
                          option.required ? " (required)" : "");
    }
    page += fmt::format(".PP\nExample:\n.RS\n.EX\n{}\n.EE\n.RE\n", escaped(command.example));
    add_sections(page, path, command.subcommands);
  }
}

}  // namespace

std::string manual_page(const std::vector<Command>& commands) {
  std::string page = fmt::format(kHead, WEIR_VERSION, kProgramSummary);
  add_sections(page, "weir", commands);
  return page.append(kTail);
}

}  // namespace weir::cli
