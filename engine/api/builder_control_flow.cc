// If, Loop and Scan. They have no rules, so the ties between their dtypes are made here.

#include "engine/api/operands.h"

namespace shapeproof {
namespace {

using OperandList = std::vector<api::Operand>;

ValueId LowerGiven(Draft& draft, const api::Operand& operand, DType dtype,
                   const api::Location& at) {
  const ValueId id = Lower(draft, operand, dtype, at);
  if (id == kNoValue) ThrowAt(at, "only the trips of a Loop can be left out");
  return id;
}

DType OwnDType(const api::Operand& operand) { return ChooseDTypes({operand}, DTypeLinks(1))[0]; }

// What Loop and Scan share: a body that takes values and gives the next ones.
class Iteration {
 public:
  Iteration(Draft& draft, const char* op, const api::Location& at)
      : draft_(draft), at_(at), body_(draft.NewBody()), node_{.op = op} {}

  Node& node() { return node_; }

  // Makes the operands inputs of the node, and returns their dtypes.
  std::vector<DType> Feed(const OperandList& operands) {
    std::vector<DType> dtypes;
    for (const api::Operand& operand : operands) {
      dtypes.push_back(OwnDType(operand));
      node_.inputs.push_back(LowerGiven(draft_, operand, dtypes.back(), at_));
    }
    return dtypes;
  }

  // The two below are called from `build`.
  std::vector<api::Value> Finish(const std::function<void()>& build) {
    draft_.Inside(body_, build);
    if (results_.empty()) ThrowAt(at_, "the body must carry or stack a value");
    node_.bodies["body"] = std::move(body_.graph);
    return draft_.Handles(draft_.AddNode(std::move(node_), results_, at_));
  }

  std::vector<api::Value> Take(const std::vector<DType>& dtypes) {
    std::vector<api::Value> values;
    values.reserve(dtypes.size());
    for (const DType dtype : dtypes) values.push_back(draft_.Handle(draft_.AddBodyInput(dtype)));
    return values;
  }

  void Give(const api::Step& step, const std::vector<DType>& carried) {
    if (step.carried.size() != carried.size()) {
      ThrowAt(at_, "the body is given ", carried.size(), " carried values, and gives back ",
              step.carried.size());
    }
    results_ = carried;
    OperandList all = step.carried;
    for (const api::Operand& operand : step.stacked) {
      results_.push_back(OwnDType(operand));
      all.push_back(operand);
    }
    for (size_t i = 0; i < all.size(); ++i) {
      draft_.AddBodyOutput(LowerGiven(draft_, all[i], results_[i], at_), at_);
    }
  }

 private:
  Draft& draft_;
  const api::Location& at_;
  Draft::Scope body_;
  Node node_;
  std::vector<DType> results_;
};

}  // namespace

namespace api {

std::vector<Value> Builder::If(const Operand& condition, const Branch& then,
                               const Branch& otherwise, const Location& at) {
  Draft& draft = *state_;
  Node node = {.op = "If", .inputs = {LowerGiven(draft, condition, shapeproof::DType::kBool, at)}};
  Draft::Scope bodies[] = {draft.NewBody(), draft.NewBody()};
  OperandList results[2];
  draft.Inside(bodies[0], [&] { results[0] = then(); });
  draft.Inside(bodies[1], [&] { results[1] = otherwise(); });
  if (results[0].size() != results[1].size() || results[0].empty()) {
    ThrowAt(at, "the branches give ", results[0].size(), " and ", results[1].size(),
            " values, and must give the same number, 1 or more");
  }
  DTypeLinks tied(2);
  tied.Tie(0, 1);
  std::vector<shapeproof::DType> dtypes;
  for (size_t i = 0; i < results[0].size(); ++i) {
    const auto chosen = ChooseDTypes({results[0][i], results[1][i]}, tied);
    dtypes.push_back(chosen[0]);
    for (const int side : {0, 1}) {
      draft.Inside(bodies[side], [&] {
        draft.AddBodyOutput(LowerGiven(draft, results[side][i], chosen[side], at), at);
      });
    }
  }
  node.bodies["then_branch"] = std::move(bodies[0].graph);
  node.bodies["else_branch"] = std::move(bodies[1].graph);
  return draft.Handles(draft.AddNode(std::move(node), dtypes, at));
}

std::vector<Value> Builder::Loop(const Operand& trips, const Operand& starts,
                                 const std::vector<Operand>& carried, const LoopBody& body,
                                 const Location& at) {
  using enum shapeproof::DType;
  Draft& draft = *state_;
  Iteration loop(draft, "Loop", at);
  loop.node().inputs = {Lower(draft, trips, kI64, at), LowerGiven(draft, starts, kBool, at)};
  const auto dtypes = loop.Feed(carried);
  return loop.Finish([&] {
    const Value trip = draft.Handle(draft.AddBodyInput(kI64, true));
    draft.AddBodyInput(kBool, true);
    const Step step = body(trip, loop.Take(dtypes));
    draft.AddBodyOutput(LowerGiven(draft, step.again, kBool, at), at);
    loop.Give(step, dtypes);
  });
}

std::vector<Value> Builder::Scan(const std::vector<Operand>& carried,
                                 const std::vector<Operand>& scanned, const ScanBody& body,
                                 const Location& at) {
  if (scanned.empty()) ThrowAt(at, "Scan needs a tensor to scan");
  Iteration scan(*state_, "Scan", at);
  scan.node().attributes["num_scan_inputs"] = static_cast<int64_t>(scanned.size());
  const auto dtypes = scan.Feed(carried);
  const auto slice_dtypes = scan.Feed(scanned);
  return scan.Finish([&] {
    const std::vector<Value> states = scan.Take(dtypes);
    const Step step = body(states, scan.Take(slice_dtypes));
    const Literal* again = As<Literal>(step.again);
    if (again == nullptr || *again != Literal(true)) ThrowAt(at, "a Scan cannot stop early");
    scan.Give(step, dtypes);
  });
}

}  // namespace api
}  // namespace shapeproof
