// Each check is a table of faults (engine/backends/portable/segment_faults.h), and the words for
// them.

#include <utility>

#include "absl/strings/str_cat.h"
#include "engine/rewrite/ragged/writer.h"
#include "ops/lang/internal.h"
#include "ops/ragged/use.h"

namespace shapeproof::ragged {

void Writer::Check(const char* id, const char* finder, std::vector<ValueId> inputs,
                   Attributes attributes, std::vector<std::string> wordings) {
  attributes["proved"] = int64_t{!unproved_.contains(absl::StrCat(op_, ".", id))};
  const ValueId faults = Internal(finder, std::move(inputs), std::move(attributes));
  Internal("NoFaults", {faults},
           {{internal::kConstraint, std::string(id)}, {internal::kFaults, std::move(wordings)}});
}

void Writer::CheckOffsets(ValueId offsets, ValueId total) {
  Check(kOffsets, "OffsetFaults", {offsets, total}, {},
        {"the offsets start at $0, and must start at 0",
         "the offsets must never fall, but component $0 runs from $1 to $2",
         "the offsets end at $0, and must end at the length of the axis, $1"});
}

void Writer::CheckSameOffsets(ValueId a, const std::string& a_name, ValueId b,
                              const std::string& b_name) {
  Check(kSameOffsets, "LengthFaults", {a, b}, {},
        {absl::StrCat("component $0 has the length $1 in ", a_name, " and $2 in ", b_name)});
}

void Writer::CheckNoneEmpty(ValueId offsets) {
  Check(kNonempty, "LengthFaults", {offsets}, {}, {"component $0 has no element to point at"});
}

void Writer::CheckNoneLonger(ValueId offsets, ValueId limit) {
  Check(kFits, "LengthFaults", {offsets, kNoValue, limit}, {},
        {"component $0 has the length $1, and the padded axis only $2"});
}

void Writer::CheckIndices(std::vector<ValueId> inputs, Attributes attributes) {
  Check(kInBounds, "IndexFaults", std::move(inputs), std::move(attributes),
        {"the index $0 lies outside component $1, whose length is $2"});
}

}  // namespace shapeproof::ragged
