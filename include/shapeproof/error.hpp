// What the C++ API throws.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace shapeproof::api {

// A size for each input dim, by name.
using DimSizes = std::map<std::string, int64_t>;

// A wrong call, or a file or a device that cannot be used. A fault of a model is not an error, but
// a finding in its report.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  std::string excerpt;  // The lines of a text file at which it arose, if any.
};

// No allowed input can run the model, so there is nothing to run, guard or annotate.
class InvalidModel : public Error {
 public:
  using Error::Error;
};

// The inputs of a run broke a constraint, or lie outside the domain.
class CheckFailure : public Error {
 public:
  struct Element {
    std::string tensor;  // An input, or a value inside the model.
    std::vector<int64_t> position;
    std::string value;  // A number in decimal, which reads back exactly; or "nan", "inf" or "-inf".
  };

  using Error::Error;

  std::string node;        // Empty for the domain.
  std::string constraint;  // "Gather.index_in_bounds", or "domain".
  // With the actual values: "every element of ids must lie in -4..3, but the one at [1] is 9".
  std::string message;
  DimSizes dims;
  std::optional<Element> element;  // The first that is out of range, if that is the fault.
};

}  // namespace shapeproof::api
