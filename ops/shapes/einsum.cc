#include "ops/shapes/einsum.h"

#include <algorithm>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "ops/shapes/axes.h"

namespace shapeproof {
namespace {

// A letter, or a number below 0 for an axis under the ellipsis.
using Label = int;
using Labels = std::vector<Label>;

struct Axis {
  size_t operand;
  Label label;
  Expr dim;
};

struct Summation {
  std::vector<Axis> axes;
  Labels output;
};

// One operand's part of an equation.
struct Subscripts {
  Labels Expand(int64_t ellipsis_rank) const {
    Labels labels(letters.begin(), letters.end());
    for (int i = 1; ellipsis_at && i <= ellipsis_rank; ++i) {
      labels.insert(labels.begin() + *ellipsis_at, -i);
    }
    return labels;
  }

  std::string letters;
  std::optional<int64_t> ellipsis_at;
};

absl::StatusOr<Subscripts> ParseSubscripts(const std::string& text) {
  Subscripts subscripts = {text, {}};
  if (const size_t at = text.find("..."); at != std::string::npos) {
    subscripts.letters.erase(at, 3);
    subscripts.ellipsis_at = static_cast<int64_t>(at);
  }
  if (std::ranges::all_of(subscripts.letters, absl::ascii_isalpha)) return subscripts;
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' must be letters, with at most one ellipsis"));
}

int64_t Uses(const Summation& summation, Label label) {
  return std::ranges::count(summation.axes, label, &Axis::label);
}

Labels ImplicitOutput(const Summation& summation, int64_t ellipsis_rank) {
  Subscripts output = {"", 0};
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (Uses(summation, letter) == 1) output.letters += letter;
  }
  return output.Expand(ellipsis_rank);
}

absl::StatusOr<Labels> ExplicitOutput(const Summation& summation, const std::string& text,
                                      int64_t ellipsis_rank) {
  SP_ASSIGN_OR_RETURN(const Subscripts output, ParseSubscripts(text));
  if (ellipsis_rank > 0 && !output.ellipsis_at) {
    return absl::InvalidArgumentError("the output lacks the operands' ellipsis");
  }
  for (const char letter : output.letters) {
    if (Uses(summation, letter) > 0 && std::ranges::count(output.letters, letter) == 1) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "the output's subscript ", std::string(1, letter), " is repeated or in no operand"));
  }
  return output.Expand(ellipsis_rank);
}

absl::StatusOr<Summation> Parse(const std::string& equation, const Tensors& operands) {
  const std::string compact = absl::StrReplaceAll(equation, {{" ", ""}});
  const size_t arrow = compact.find("->");
  const std::string left = compact.substr(0, arrow);
  const std::vector<std::string> terms = absl::StrSplit(left, ',');
  if (terms.size() != operands.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the equation has ", terms.size(), " operands, not ", operands.size()));
  }
  Summation summation;
  std::optional<int64_t> ellipsis_rank;
  for (size_t i = 0; i < terms.size(); ++i) {
    SP_ASSIGN_OR_RETURN(const Subscripts subscripts, ParseSubscripts(terms[i]));
    if (!operands[i]->shape) return NotKnownYet("the shape of an input");
    const Exprs& shape = *operands[i]->shape;
    const int64_t spare = std::ssize(shape) - std::ssize(subscripts.letters);
    if (subscripts.ellipsis_at && !ellipsis_rank) ellipsis_rank = std::max<int64_t>(spare, 0);
    const Labels labels = subscripts.Expand(ellipsis_rank.value_or(0));
    if (labels.size() != shape.size()) {
      return absl::InvalidArgumentError(absl::StrCat("'", terms[i], "' stands for ", labels.size(),
                                                     " axes, and operand ", i, " has ",
                                                     shape.size()));
    }
    for (size_t d = 0; d < shape.size(); ++d) summation.axes.push_back({i, labels[d], shape[d]});
  }
  if (arrow == std::string::npos) {
    summation.output = ImplicitOutput(summation, ellipsis_rank.value_or(0));
  } else {
    SP_ASSIGN_OR_RETURN(summation.output, ExplicitOutput(summation, compact.substr(arrow + 2),
                                                         ellipsis_rank.value_or(0)));
  }
  return summation;
}

Summation Parsed(const std::string& equation, const Tensors& operands) {
  return Parse(equation, operands).value_or(Summation());
}

// Of the axes before `end` that have this label.
Expr BroadcastSize(const Summation& summation, Label label, size_t end) {
  Exprs size = {1};
  for (size_t i = 0; i < end; ++i) {
    if (summation.axes[i].label == label) size = Broadcast(size, {summation.axes[i].dim});
  }
  return size[0];
}

}  // namespace

absl::StatusOr<std::string> EinsumFault(const std::string& equation, const Tensors& operands) {
  absl::Status status = Parse(equation, operands).status();
  if (absl::IsUnavailable(status)) return status;
  return std::string(status.message());
}

Exprs EinsumDims(const std::string& equation, const Tensors& operands) {
  const Summation summation = Parsed(equation, operands);
  Exprs dims(summation.axes.size());
  std::ranges::transform(summation.axes, dims.begin(), &Axis::dim);
  return dims;
}

std::string EinsumLabel(const std::string& equation, const Tensors& operands, int64_t entry) {
  const Label label = Parsed(equation, operands).axes[entry].label;
  return label < 0 ? "..." : std::string(1, static_cast<char>(label));
}

Exprs EinsumDiagonals(const std::string& equation, const Tensors& operands) {
  const Summation summation = Parsed(equation, operands);
  std::map<std::pair<size_t, Label>, Expr> first;
  Exprs dims;
  dims.reserve(summation.axes.size());
  for (const Axis& axis : summation.axes) {
    dims.push_back(first.try_emplace({axis.operand, axis.label}, axis.dim).first->second);
  }
  return dims;
}

Exprs EinsumEarlierDims(const std::string& equation, const Tensors& operands) {
  const Summation summation = Parsed(equation, operands);
  Exprs dims(summation.axes.size());
  for (size_t i = 0; i < dims.size(); ++i) {
    dims[i] = BroadcastSize(summation, summation.axes[i].label, i);
  }
  return dims;
}

Exprs EinsumLabels(const std::string& equation, const Tensors& operands) {
  const Summation summation = Parsed(equation, operands);
  Exprs labels(summation.axes.size());
  std::ranges::transform(summation.axes, labels.begin(), &Axis::label);
  labels.insert(labels.end(), summation.output.begin(), summation.output.end());
  return labels;
}

Exprs EinsumShape(const std::string& equation, const Tensors& operands) {
  const Summation summation = Parsed(equation, operands);
  Exprs shape(summation.output.size());
  for (size_t d = 0; d < shape.size(); ++d) {
    shape[d] = BroadcastSize(summation, summation.output[d], summation.axes.size());
  }
  return shape;
}

}  // namespace shapeproof
