// The vocabulary that the TOSA rules share.
//
// Some attributes are not in the file, and are put on each node by its reader: `target` and
// `level`, the declared `result_dtype`, and `variable_inputs`, with a bit for each input that is no
// constant.
#pragma once

#include <string>
#include <vector>

#include "ops/families.h"
#include "ops/onnx/common.h"
#include "ops/tosa/measures.h"
#include "ops/tosa/target.h"

namespace shapeproof::tosa {

using enum AttributeKind;
using onnx::HasShape;
using onnx::IsGiven;
using onnx::Join;
using onnx::Part;
using onnx::Replace;

// The name of the call that every requirement on the target makes. Its first argument is the needs.
inline constexpr const char* kOffers = "offers";

// TOSA has one version here, 1.0, so a declaration takes none.
inline void Add(Registry& registry, const char* op, std::function<void(Rule&)> declaration) {
  registry.Add(std::string(kDomain) + "." + op, 1,
               [declare = std::move(declaration)](Rule& rule, int) { declare(rule); });
}

// The limits of the node's level.
Term MaxRank();
Term MaxKernel();
Term MaxStride();
Term MaxScale();
Term MaxNesting();
Term MaxListSize();
// `value`, which the message calls `what`, is at most the limit.
Term WithinLevel(const Term& value, const Term& what, const Term& limit);
Term EachWithinLevel(const Term& list, const char* what, const Term& limit);
Term SizeWithinLevel(const Term& shape, const Term& dtype, const Term& what);

// The target has these features, which `what` needs.
Term Offers(const Term& needs, const Term& what);
Term Feature(Features feature);

Term ResultDType();
Term DTypeAttr(const char* name);
Term SignlessDType(const Term& dtype);
Term Flag(const char* name);  // A boolean attribute that must be given.

// Requires a row of the operator's table with these columns, and what that row needs.
void RequireTypes(Rule& rule, const std::vector<Term>& columns);
// Likewise for an operator that only moves elements, which may then be unsigned.
void RequireMovedType(Rule& rule, const Term& input);
void RequireConstants(Rule& rule, const std::vector<Term>& inputs);
// No dim is 0, and ranks and sizes are within the level.
void RequireTensors(Rule& rule, const std::vector<Term>& inputs);
void RequireTensorList(Rule& rule, const Term& inputs);
// `zero_point` is one element of the tensor's dtype, and is 0 unless that is i8.
void RequireZeroPoint(Rule& rule, const Term& zero_point, const Term& tensor);
void RequireNanMode(Rule& rule);
// The attribute `axis`, once it is required to be one of the tensor's.
Term RequireAxis(Rule& rule, const Term& tensor);

// The only output has the declared dtype and this shape, which must be within the level.
void GivesResult(Rule& rule, const Term& shape);
// The same, for an output that is no larger than the input whose dtype it has.
void GivesLike(Rule& rule, const Term& input, const Term& shape);
// What is known of the only output's elements, if those of `input` are integers.
void GivesContents(Rule& rule, const Term& input, const Term& contents);

Term HasRank(const Term& tensor, const Term& rank);
Term IsScalar(const Term& tensor);
Term IsShapeOfLength(const Term& shape, const Term& length);
// An attribute with this many entries, none of them below `least`.
Term IsIntList(const Term& attribute, int length, int least);
Term IsZero(const Term& scalar);
// What a function with two results says cannot happen does not. Otherwise it is checked at run
// time.
Term Never(const char* event, const Term& least_and_most);

}  // namespace shapeproof::tosa
