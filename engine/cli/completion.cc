#include "engine/cli/completion.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "base/shell.h"

namespace shapeproof::cli {
namespace {

// Where it offers nothing, the shell completes file names.
constexpr const char* kBash = R"sh(_shapeproof() {
  local word=$${COMP_WORDS[COMP_CWORD]} offers=
  if ((COMP_CWORD == 1)); then
    offers='$0'
  else
    case "$${COMP_WORDS[1]} $${COMP_WORDS[COMP_CWORD-1]} $$word" in
$1    esac
  fi
  COMPREPLY=($$(compgen -W "$$offers" -- "$$word"))
}
complete -o default -F _shapeproof shapeproof
)sh";

std::string BashScript(const std::vector<CommandSyntax>& commands) {
  std::string names, cases;
  for (const CommandSyntax& command : commands) {
    absl::StrAppend(&names, command.name, " ");
    std::vector<std::string> flags;
    for (const CommandSyntax::Flag& flag : command.flags) {
      flags.push_back(flag.name);
      if (flag.choices.empty()) continue;
      absl::StrAppend(&cases, "      '", command.name, " ", flag.name, " '*) offers='",
                      absl::StrJoin(flag.choices, " "), "' ;;\n");
    }
    absl::StrAppend(&cases, "      '", command.name, " '*' -'*) offers='",
                    absl::StrJoin(flags, " "), "' ;;\n");
  }
  return absl::Substitute(kBash, names + "--help --version", cases);
}

std::string FishScript(const std::vector<CommandSyntax>& commands) {
  std::string script;
  const auto complete = [&](const std::vector<std::string>& words) {
    absl::StrAppend(&script, "complete -c shapeproof ", ShellLine(words), "\n");
  };
  for (const CommandSyntax& command : commands) {
    complete({"-f", "-n", "__fish_use_subcommand", "-a", command.name, "-d", command.help});
    for (const CommandSyntax::Flag& flag : command.flags) {
      std::vector<std::string> words = {"-n", "__fish_seen_subcommand_from " + command.name,
                                        "-l", flag.name.substr(2),
                                        "-d", flag.help};
      if (flag.takes_value) words.emplace_back("-r");
      if (!flag.choices.empty())
        words.insert(words.end(), {"-f", "-a", absl::StrJoin(flag.choices, " ")});
      complete(words);
    }
  }
  return script;
}

}  // namespace

std::string CompletionScript(const std::string& shell, const std::vector<CommandSyntax>& commands) {
  if (shell == "fish") return FishScript(commands);
  const char* start = shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "";
  return start + BashScript(commands);
}

}  // namespace shapeproof::cli
