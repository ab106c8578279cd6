#pragma once

#include <string>
#include <vector>

namespace shapeproof::cli {

struct CommandSyntax {
  struct Flag {
    std::string name;  // With its dashes.
    std::string help;
    bool takes_value;
    std::vector<std::string> choices;
  };

  std::string name;
  std::string help;
  std::vector<Flag> flags;
};

// The script that makes bash, zsh or fish complete these commands.
std::string CompletionScript(const std::string& shell, const std::vector<CommandSyntax>& commands);

}  // namespace shapeproof::cli
