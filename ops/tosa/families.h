// The rules of TOSA 1.0. Each family is in a file of its own.
#pragma once

#include "ops/registry.h"
#include "ops/tosa/target.h"

namespace shapeproof::tosa {

void AddConversions(Registry& registry);
void AddElementwise(Registry& registry);
void AddLayout(Registry& registry);
void AddStructure(Registry& registry);
void AddWindows(Registry& registry);

// TOSA has one version here, so a declaration takes none.
inline void Add(Registry& registry, const char* op, std::function<void(Rule&)> declaration) {
  registry.Add(std::string(kDomain) + "." + op, 1,
               [declare = std::move(declaration)](Rule& rule, int) { declare(rule); });
}

}  // namespace shapeproof::tosa
