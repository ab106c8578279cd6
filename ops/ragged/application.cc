#include "ops/ragged/application.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "ops/ragged/demands.h"
#include "ops/ragged/route.h"

namespace shapeproof::ragged {
namespace {

using enum RaggedUse;

bool IsRagged(const TensorInfo* x) { return x != nullptr && x->ragged != nullptr; }

bool Mentions(const Expr& formula, const Expr& symbol) {
  return std::ranges::count(formula.symbols(), symbol.node()) > 0;
}

// What stays true of contents that were worked out as if for one component of length `dim`.
Contents OfAllComponents(const Contents& contents, const Expr& dim) {
  Contents kept = {.chain = contents.chain};
  if (const std::optional<Bounds>& bounds = contents.bounds;
      bounds && !Mentions(bounds->low, dim) && !Mentions(bounds->high, dim)) {
    kept.bounds = {bounds->low, bounds->high, bounds->low.Is(bounds->high)};
  }
  return kept;
}

void MakeRagged(TensorInfo& x, const Axes& axes, Ragged ragged, const Expr& count,
                const Expr& dim) {
  ragged.component_axis = axes.component;
  ragged.axis = axes.ragged;
  (*x.shape)[axes.component] = count;
  (*x.shape)[axes.ragged] = dim;
  x.contents = OfAllComponents(x.contents, dim);
  x.ragged = std::make_shared<const Ragged>(std::move(ragged));
}

void MakeRaggedAs(TensorInfo& x, const Axes& axes, const TensorInfo& like) {
  MakeRagged(x, axes, *like.ragged, ComponentCount(like), (*like.shape)[like.ragged->axis]);
}

class Application {
 public:
  Application(const Rule& rule, const Operands& operands, DenseApplication dense,
              Instance& instance)
      : rule_(rule),
        operands_(operands),
        dense_(dense),
        instance_(instance),
        demands_(rule, operands, instance.obligations),
        lead_(FirstRagged(operands.inputs)),
        seen_(operands) {}

  absl::Status Run() {
    instance_.stopped_at = absl::StrCat(rule_.op(), ".", kRefusal);
    for (size_t i = lead_; i < operands_.inputs.size(); ++i) {
      if (IsRagged(operands_.inputs[i]) && !MayBeRagged(i)) {
        demands_.Refuse(WhyNot(i));
        return absl::OkStatus();
      }
    }
    if (use() == kUnary && lead_ > 0) return dense_(rule_, operands_, instance_);
    absl::Status status = use() >= kAsNested ? Convert() : PassThrough();
    // The outputs' raggedness would be lost unseen.
    if (!status.ok()) instance_.has_all_obligations = false;
    if (!demands_.failed()) return status;
    for (TensorInfo& output : instance_.outputs) output = {output.dtype};
    return absl::OkStatus();
  }

 private:
  RaggedUse use() const { return *rule_.ragged_use(); }
  const TensorInfo& Input(size_t position) const { return *operands_.inputs[position]; }

  bool MayBeRagged(size_t input) const {
    if (!rule_.ragged_use() || use() == kAsNested) return false;
    if (use() == kUnary || use() == kBroadcast || use() == kMatMul) return true;
    // A first input whose shape was lost may be ragged too.
    if (use() == kNorm || use() == kGatherElements) return lead_ == 0 || !Input(0).shape;
    return input == (use() == kFromPadded ? 1 : 0);
  }

  std::string WhyNot(size_t input) const {
    const std::string fact =
        absl::StrCat(OperandName(rule_, input), " is ragged on axis ", Input(input).ragged->axis);
    if (!rule_.ragged_use()) {
      return absl::StrCat(fact, ", and ", rule_.op(),
                          " has no meaning for components of different lengths; use Unnest or "
                          "ToPadded first");
    }
    const bool nests = use() == kAsNested || use() == kFromPadded;
    return absl::StrCat(
        fact, nests && input == 0 ? ", and cannot be nested twice" : ", and must be dense here");
  }

  // The operators of the ragged domain.
  absl::Status Convert() {
    SP_RETURN_IF_ERROR(dense_(rule_, operands_, instance_));
    if (demands_.failed() || use() == kUnnest) return absl::OkStatus();
    TensorInfo& output = instance_.outputs[0];
    if (use() == kToPadded) {
      const bool sized = operands_.inputs.size() > 1 && operands_.inputs[1] != nullptr;
      if (sized) demands_.NoneLonger(Input(0), (*output.shape)[Input(0).ragged->axis]);
      return absl::OkStatus();
    }
    const auto axis = static_cast<int64_t>(*instance_.params.at("axis")[0].constant());
    const Expr count = (*output.shape)[axis], extent = (*output.shape)[axis + 1];
    if (IsRagged(&Input(1))) {
      MakeRaggedAs(output, {axis, axis + 1}, Input(1));
    } else {
      if (!operands_.trace_offsets) return NotKnownYet("the source of the offsets");
      OffsetsFacts facts = {use() == kAsNested ? std::optional(extent) : std::nullopt};
      operands_.trace_offsets(1, facts);
      MakeRagged(output, {axis, axis + 1}, demands_.ValidOffsets(facts), count, facts.dim);
    }
    if (use() == kFromPadded) demands_.NoneLonger(output, extent);
    return absl::OkStatus();
  }

  // The rule is shown the input with this dim on an axis that is counted from the end.
  void Show(size_t input, int64_t axis, const Expr& dim) {
    TensorInfo& shown = shown_.emplace_back(*seen_.inputs[input]);
    shown.shape->end()[axis] = dim;
    seen_.inputs[input] = &shown;
  }

  void Align(size_t other) {
    const EndAxes axes(Input(lead_));
    if (!IsRagged(&Input(other))) {
      demands_.OneOnRaggedAxis(other, lead_);
      demands_.OnePerComponent(other, lead_);
      if (!DimFromEnd(Input(other), axes.ragged).constant()) Show(other, axes.ragged, 1);
    } else if (EndAxes(Input(other)) != axes) {
      demands_.Refuse(absl::StrCat(OperandName(rule_, lead_), " and ", OperandName(rule_, other),
                                   " are ragged on different axes"));
    } else if (use() == kGatherElements) {
      demands_.SameComponents("extent", lead_, other);
    } else {
      demands_.SameOffsets(lead_, other);
      Show(other, axes.ragged, DimFromEnd(Input(lead_), axes.ragged));
    }
  }

  // What must hold of the inputs together, before the rule can treat the ragged dim as one size.
  absl::Status AlignInputs() {
    if (use() == kSqueeze && !operands_.attributes->contains("axes") &&
        (operands_.inputs.size() < 2 || operands_.inputs[1] == nullptr)) {
      demands_.Refuse("the axes to squeeze of a ragged tensor must be listed");
    }
    const bool broadcasts = use() == kBroadcast || use() == kNorm || use() == kMatMul;
    for (size_t i = 0; i < operands_.inputs.size(); ++i) {
      if (i == lead_ || operands_.inputs[i] == nullptr) continue;
      if (!broadcasts && (use() != kGatherElements || !IsRagged(&Input(i)))) continue;
      if (!Input(i).shape) return NotKnownYet("the shape of an input");
      const int64_t axis = EndAxes(Input(lead_)).ragged;
      if (use() != kMatMul || axis < -2) {
        Align(i);
      } else if (axis == -2 && lead_ == 0 && !IsRagged(&Input(i))) {
        demands_.OnePerComponent(i, lead_);
      } else {
        demands_.Refuse("a ragged axis may hold the rows of A, or be a batch axis of the product");
      }
    }
    return absl::OkStatus();
  }

  // The rule's own obligations, with those on the ragged dim put in terms of each component.
  void Adopt(const Obligation& obligation, const Expr& dim) {
    // Those are about other runtimes, which have no ragged tensors.
    if (obligation.advisory) return;
    const bool gathers = use() == kGather || use() == kGatherElements;
    if (gathers && obligation.elements) {
      demands_.IndicesInBounds(Input(0), Input(1), use() == kGather);
    } else if (!Mentions(obligation.condition.expr(), dim)) {
      demands_.Add(obligation);
    } else if (use() == kReduction && obligation.id.ends_with(kNonempty)) {
      demands_.NoneEmpty(Input(0));
    } else {
      demands_.Refuse(absl::StrCat(obligation.id, " needs one length on the ragged axis"));
    }
  }

  absl::Status PassThrough() {
    SP_RETURN_IF_ERROR(AlignInputs());
    if (demands_.failed()) return absl::OkStatus();
    const TensorInfo& x = Input(lead_);
    const Expr& dim = (*x.shape)[x.ragged->axis];
    Instance one;
    one.outputs = instance_.outputs;
    one.obligations.emplace_back();
    absl::Status status = dense_(rule_, seen_, one);
    instance_.outputs = one.outputs;
    if (!status.ok()) instance_.stopped_at = one.stopped_at;
    if (!status.ok() || !one.has_all_obligations) {
      for (size_t i = 1; i < one.obligations.size(); ++i) {
        const Obligation& obligation = one.obligations[i];
        if (obligation.elements || Mentions(obligation.condition.expr(), dim)) continue;
        demands_.Add(obligation);
      }
      return status;
    }
    SP_ASSIGN_OR_RETURN(const Route route, RouteOf(use(), operands_, x, one));
    if (!route.refusal.empty()) demands_.Refuse(route.refusal);
    for (size_t i = 1; i < one.obligations.size(); ++i) Adopt(one.obligations[i], dim);
    instance_.params = std::move(one.params);
    instance_.has_all_obligations = true;
    for (TensorInfo& output : instance_.outputs) {
      output.contents = OfAllComponents(output.contents, dim);
      if (route.output)
        MakeRaggedAs(output, *route.output, use() == kGatherElements ? Input(1) : x);
    }
    return absl::OkStatus();
  }

  const Rule& rule_;
  const Operands& operands_;
  const DenseApplication dense_;
  Instance& instance_;
  Demands demands_;
  const size_t lead_;  // The first ragged input.
  Operands seen_;      // As the rule is shown them.
  std::deque<TensorInfo> shown_;
};

}  // namespace

size_t FirstRagged(const Tensors& inputs) {
  return std::ranges::find_if(inputs, IsRagged) - inputs.begin();
}

bool Concerns(const Rule& rule, const Operands& operands) {
  return rule.ragged_use() >= kAsNested || FirstRagged(operands.inputs) < operands.inputs.size();
}

absl::Status Apply(const Rule& rule, const Operands& operands, DenseApplication dense,
                   Instance& instance) {
  return Application(rule, operands, dense, instance).Run();
}

}  // namespace shapeproof::ragged
