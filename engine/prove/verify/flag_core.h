#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/prove/verify/domain.h"

namespace shapeproof {

// `flags` without the ranges and assumptions that `clash` stays true without.
DomainFlags FlagCore(const DomainFlags& flags,
                     const std::function<bool(const DomainFlags&)>& clash);

// The ranges and assumptions, each as it is typed: "--dim seq=1..512".
std::vector<std::string> FlagTexts(const DomainFlags& flags);

}  // namespace shapeproof
