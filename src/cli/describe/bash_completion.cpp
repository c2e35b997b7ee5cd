#include "cli/describe/describe.h"

namespace weir::cli {
namespace {

constexpr std::string_view kDriver = R"script(
_weir() {
  local path=weir current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local word commands flags valued
  _weir_words "$path"
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ -n $word && " $commands " == *" $word "* ]] || continue
    path+=" $word"
    _weir_words "$path"
  done
  # With no match, bash goes on to offer files.
  COMPREPLY=()
  if [[ -n $previous && " $valued " == *" $previous "* ]]; then
    return
  elif [[ $current == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "--help $flags $valued" -- "$current")
  else
    mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$current")
  fi
}

complete -o default -F _weir weir
)script";

void add_word(std::string& list, std::string_view word) { list.append(list.empty() ? "" : " ").append(word); }

void add_cases(std::string& script, const std::string& path, const std::vector<Option>& options,
               const std::vector<Command>& commands) {
  std::string names, flags, valued;
  for (const Command& command : commands) add_word(names, command.name);
  for (const Option& option : options) {
    for (const std::string& name : spellings(option)) {
      if (name.starts_with('-')) add_word(takes_value(option) ? valued : flags, name);
    }
  }
  script += fmt::format("    '{}') commands='{}' flags='{}' valued='{}' ;;\n", path, names, flags, valued);
  for (const Command& command : commands)
    add_cases(script, path + " " + command.name, command.options, command.subcommands);
}

}  // namespace

std::string bash_completion(const std::vector<Command>& commands) {
  std::string script =
      "# Bash completion for weir, from `weir completion`.\n\n_weir_words() {\n  case $1 in\n";
  add_cases(script, "weir", {{"--version", static_cast<bool*>(nullptr)}}, commands);
  return script.append("  esac\n}\n").append(kDriver);
}

}  // namespace weir::cli
