#pragma once

#include <string>
#include <vector>

namespace shapeproof {

// For an error about a name that is not among `names`: "did you mean 'NAME'? ", or nothing if none
// is near enough to be what was meant.
std::string DidYouMean(const std::string& wrong, const std::vector<std::string>& names);

}  // namespace shapeproof
