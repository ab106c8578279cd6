#pragma once

#include <set>
#include <string>

namespace shapeproof {

// `wanted`, with a number added if it is taken. The result is taken from then on.
inline std::string TakeName(const std::string& wanted, std::set<std::string>& taken) {
  std::string name = wanted;
  for (int copy = 2; !taken.insert(name).second; ++copy) name = wanted + "#" + std::to_string(copy);
  return name;
}

}  // namespace shapeproof
