#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "ops/families.h"
#include "ops/onnx/float_attributes.h"
#include "ops/onnx/parameters.h"

namespace shapeproof::onnx {
namespace {

Cond AreActivations(const std::string& names, bool in_any_case) {
  constexpr const char* kKnown[] = {
      "Relu",       "Tanh",        "Sigmoid", "Affine",   "LeakyRelu", "ThresholdedRelu",
      "ScaledTanh", "HardSigmoid", "Elu",     "Softsign", "Softplus"};
  for (const absl::string_view name : absl::StrSplit(names, ',')) {
    const auto fits = [&](absl::string_view known) {
      return in_any_case ? absl::EqualsIgnoreCase(name, known) : name == known;
    };
    if (std::ranges::none_of(kKnown, fits)) return false;
  }
  return true;
}

// What RNN, GRU and LSTM share.
struct Recurrence {
  Recurrence(Rule& rule, int opset, int gates, int activations_each)
      : layout(opset >= 14 ? IntAttr("layout", 0) : Term(0)) {
    const Term w = Input(1, "W"), r = Input(2, "R"), bias = Input(3, "B");
    const Term lengths = Input(4, "sequence_lens"), initial = Input(5, "initial_h");
    const Term activations = Attr(kStringList, "activations");
    const Term rows = gates * hidden;
    // RNN's default has two activations, whatever the direction.
    const Term activations_fit = activations.size() == activations_each * directions ||
                                 (gates == 1 && activations.size() == 2);
    rule.Takes({x, w, r, bias, lengths, initial}, 3)
        .Accepts({Attr(kFloatList, "activation_alpha"), Attr(kFloatList, "activation_beta")})
        .Require("type", IsType(x, Floats(opset, 22)))
        .Require("layout", OneOf(layout, {0, 1}))
        .Advise("time_major", layout == 0, "ONNX Runtime takes only the layout 0")
        .Require("direction", OneOf(direction, {"forward", "reverse", "bidirectional"}))
        .Require("hidden_size", IsGiven(hidden) && hidden >= 1)
        .Require("activations", If(activations.present(), activations_fit))
        .Advise("activation_names",
                If(activations.present(),
                   Call("are_activations", AreActivations, activations, gates > 1)),
                "ONNX Runtime takes only the activations that the specification names")
        .Advise("clip", IsPositive(Attr(kFloat, "clip")), "ONNX Runtime wants a clip above 0")
        .Require("rank", x.rank() == 3)
        .Require("weights", IsParameter(w, x.dtype(), List({directions, rows, x.dim(2)})))
        .Tolerated("weights")
        .Require("recurrence", IsParameter(r, x.dtype(), List({directions, rows, hidden})))
        .Tolerated("recurrence")
        .Require("bias", IsParameter(bias, x.dtype(), List({directions, 2 * rows})))
        .Require("sequence_lens", IsParameter(lengths, DType::kI32, List({batch})))
        .Require("length_in_bounds", If(lengths.present(), AllWithin(lengths, 0, steps)))
        .Require("initial_h", IsParameter(initial, x.dtype(), state),
                 "the initial state must have one row for each direction and batch item")
        .Gives(Output(0, "Y"), x.dtype(),
               If(layout == 0, List({steps, directions, batch, hidden}),
                  List({batch, steps, directions, hidden})))
        .Gives(Output(1, "Y_h"), x.dtype(), state);
  }

  Term x = Input(0, "X");
  Term layout;
  Term hidden = Attr(kInt, "hidden_size");
  Term direction = Attr(kString, "direction", "forward");
  Term directions = Named("directions", If(direction == "bidirectional", 2, 1));
  Term steps = Named("steps", x.dim(layout));
  Term batch = Named("batch", x.dim(1 - layout));
  Term state = Named("state", If(layout == 0, List({directions, batch, hidden}),
                                 List({batch, directions, hidden})));
};

void Rnn(Rule& rule, int opset) {
  const Recurrence cell(rule, opset, 1, 1);
  rule.Require("nonempty", cell.steps >= 1 || cell.batch == 0);
}

void Gru(Rule& rule, int opset) {
  const Recurrence cell(rule, opset, 3, 2);
  rule.Accepts({IntAttr("linear_before_reset", 0)})
      .Require("nonempty", NoneBelow(cell.x.shape(), 1));
}

void Lstm(Rule& rule, int opset) {
  const Recurrence cell(rule, opset, 4, 3);
  const Term initial = Input(6, "initial_c"), peepholes = Input(7, "P"), dtype = cell.x.dtype();
  std::vector<Term> inputs = rule.inputs();
  inputs.insert(inputs.end(), {initial, peepholes});
  rule.Takes(inputs, 3)
      .Accepts({IntAttr("input_forget", 0)})
      .Require("nonempty", cell.batch >= 1)
      .Require("initial_c", IsParameter(initial, dtype, cell.state))
      .Require("peepholes", IsParameter(peepholes, dtype, List({cell.directions, 3 * cell.hidden})))
      .Gives(Output(2, "Y_c"), dtype, cell.state);
}

}  // namespace

void AddRecurrent(Registry& registry) {
  registry.Add("RNN", kAlways, Rnn);
  registry.Add("GRU", kAlways, Gru);
  registry.Add("LSTM", kAlways, Lstm);
}

}  // namespace shapeproof::onnx
