#include "engine/prove/verify/flag_core.h"

#include <array>
#include <utility>

#include "base/shell.h"
#include "solver/core.h"

namespace shapeproof {
namespace {

constexpr std::array kLists = {std::pair("--dim", &DomainFlags::dims),
                               std::pair("--assume", &DomainFlags::assumptions),
                               std::pair("--values", &DomainFlags::values)};

}  // namespace

DomainFlags FlagCore(const DomainFlags& flags,
                     const std::function<bool(const DomainFlags&)>& clash) {
  DomainFlags core = flags;
  for (const auto& list : kLists) {
    core.*list.second = MinimalCore(core.*list.second, [&](const std::vector<std::string>& fewer) {
      DomainFlags trial = core;
      trial.*list.second = fewer;
      return clash(trial);
    });
  }
  return core;
}

std::vector<std::string> FlagTexts(const DomainFlags& flags) {
  std::vector<std::string> texts;
  for (const auto& [flag, list] : kLists) {
    for (const std::string& text : flags.*list) texts.push_back(ShellLine({flag, text}));
  }
  return texts;
}

}  // namespace shapeproof
